//! Walks over the tree.

use ustr::Ustr;

use super::ast::*;

/// A direct part of a statement.
pub enum Part<'a> {
    Stmt(&'a Stmt),
    Expr(&'a Expr),
    Decl(&'a Decl),
}

impl Expr {
    /// The direct operands. The bodies of lambdas are not among them.
    pub fn for_operands<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        use ExprKind::*;
        match &self.kind {
            Macro(_, only) | Unary(_, only) | Cast(_, only) | Designated(_, only) | Expand(only) => visit(only),
            Member { base, .. } => visit(base),
            Binary(_, left, right) | Assign(_, left, right) | Index(left, right) => {
                visit(left);
                visit(right);
            }
            Choice(parts) => parts.iter().for_each(visit),
            Call(callee, args) => std::iter::once(&**callee).chain(args).for_each(visit),
            Launch(kernel, config, args) => std::iter::once(&**kernel).chain(config).chain(args).for_each(visit),
            Fold(_, sides) => sides.iter().flatten().for_each(visit),
            List(items) | New(_, items) | Keyword(_, items) => items.iter().for_each(visit),
            Lambda(lambda) => lambda.captures.iter().filter_map(|capture| capture.2.as_ref()).for_each(visit),
            Int(..) | Float(..) | String(_) | Null | This | Name(_) | SizeOf(_) | AlignOf(_) | PackSize(_)
            | Requires(..) | Block(_) => {}
        }
    }

    /// The statement that a lambda or a block expression holds.
    pub fn inner_body(&self) -> Option<&Stmt> {
        match &self.kind {
            ExprKind::Lambda(lambda) => lambda.call.body(),
            ExprKind::Block(body) => Some(body),
            _ => None,
        }
    }

    /// This expression and all within it, outermost first.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        visit(self);
        self.for_operands(&mut |operand| operand.walk(visit));
        if let Some(body) = self.inner_body() {
            body.walk(visit);
        }
    }

    /// A copy in which `replace` has had its say on each operand of the arithmetic.
    pub fn replaced(&self, replace: &dyn Fn(&Self) -> Option<Self>) -> Self {
        use ExprKind::*;
        let inner = |expr: &Self| Box::new(expr.replaced(replace));
        let all = |exprs: &[Self]| exprs.iter().map(|expr| expr.replaced(replace)).collect();
        let kind = match (replace(self), &self.kind) {
            (Some(new), _) => return new,
            (_, Unary(op, only)) => Unary(*op, inner(only)),
            (_, Cast(ty, only)) => Cast(ty.clone(), inner(only)),
            (_, Binary(op, left, right)) => Binary(*op, inner(left), inner(right)),
            (_, Index(base, index)) => Index(inner(base), inner(index)),
            (_, Member { base, arrow, name }) => Member { base: inner(base), arrow: *arrow, name: name.clone() },
            (_, Call(callee, args)) => Call(callee.clone(), all(args)),
            (_, List(items)) => List(all(items)),
            _ => return self.clone(),
        };
        Self { kind, in_macro: true, ..*self }
    }

    /// The unqualified names within it, those in template arguments too.
    pub fn names(&self) -> Vec<Ustr> {
        let mut names = Vec::new();
        self.walk(&mut |expr| match &expr.kind {
            ExprKind::Name(path) => path.add_names(&mut names),
            ExprKind::Cast(ty, _) => ty.add_names(&mut names),
            ExprKind::SizeOf(operand) | ExprKind::AlignOf(operand) => operand.add_names(&mut names),
            _ => {}
        });
        names
    }
}

impl Path {
    pub fn add_names(&self, names: &mut Vec<Ustr>) {
        names.push(self.qualifiers.first().unwrap_or(&self.last).name);
        self.segments().flat_map(|segment| segment.args.iter().flatten()).for_each(|arg| arg.add_names(names));
    }
}

impl Argument {
    pub fn add_names(&self, names: &mut Vec<Ustr>) {
        match self {
            Self::Type(ty) => ty.add_names(names),
            Self::Value(value) => names.extend(value.names()),
        }
    }
}

impl Type {
    pub fn add_names(&self, names: &mut Vec<Ustr>) {
        match self {
            Self::Named(path) => path.add_names(names),
            Self::Const(inner)
            | Self::Volatile(inner)
            | Self::Pointer(inner)
            | Self::Reference(inner)
            | Self::RvalueReference(inner)
            | Self::Pack(inner) => inner.add_names(names),
            Self::Array(inner, length) => {
                inner.add_names(names);
                names.extend(length.iter().flat_map(|length| length.names()));
            }
            Self::Of { expr, .. } => names.extend(expr.names()),
            Self::Void | Self::Auto | Self::OfAuto | Self::Scalar(_) | Self::Function(..) => {}
        }
    }
}

impl Decl {
    /// The type and the initialiser of a function's latest variable with a name before a place, or of its parameter.
    pub fn variable_before(&self, name: Ustr, place: crate::source::Span) -> Option<(&Type, Option<&Expr>)> {
        let mut found = self.params().iter().find(|param| param.name == name).map(|param| (&param.ty, None));
        self.body()?.walk_stmts(&mut |stmt| {
            let StmtKind::Decls(decls) = &stmt.kind else { return };
            let own = decls.iter().find(|decl| decl.bare() == name && decl.span.start <= place.start);
            found = own.and_then(Decl::variable).map(|own| (&own.ty, own.init.as_ref())).or(found);
        });
        found
    }
}

impl Stmt {
    pub fn for_parts<'a>(&'a self, visit: &mut impl FnMut(Part<'a>)) {
        use StmtKind::*;
        match &self.kind {
            Block(stmts) | Aside(_, stmts) => stmts.iter().map(Part::Stmt).for_each(visit),
            Decls(decls) => decls.iter().map(Part::Decl).for_each(visit),
            Expr(only) | Case(Some(only)) | Return(Some(only)) => visit(Part::Expr(only)),
            If { test, then, otherwise, .. } => {
                visit(Part::Expr(test));
                std::iter::once(then).chain(otherwise).for_each(|branch| visit(Part::Stmt(branch)));
            }
            Loop { test, step, body, .. } => {
                test.iter().chain(step).for_each(|part| visit(Part::Expr(part)));
                visit(Part::Stmt(body));
            }
            Each { variable, range, body } => {
                [Part::Expr(range), Part::Decl(variable), Part::Stmt(body)].into_iter().for_each(visit)
            }
            Switch(test, body) => [Part::Expr(test), Part::Stmt(body)].into_iter().for_each(visit),
            Asm { operands, .. } => operands.iter().for_each(|operand| visit(Part::Expr(&operand.1))),
            Case(None) | Return(None) | Break | Continue | Goto(_) | Label(_) | Unread(_) => {}
        }
    }

    /// Every expression within it, outside branches that were not taken.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        if matches!(self.kind, StmtKind::Aside(..)) {
            return;
        }
        self.for_parts(&mut |part| match part {
            Part::Stmt(stmt) => stmt.walk(visit),
            Part::Expr(expr) => expr.walk(visit),
            Part::Decl(decl) => decl
                .variable()
                .and_then(|variable| variable.init.as_ref())
                .into_iter()
                .for_each(|init| init.walk(visit)),
        });
    }

    /// This statement and those within it, outside lambdas and branches that were not taken.
    pub fn walk_stmts<'a>(&'a self, visit: &mut dyn FnMut(&'a Stmt)) {
        if matches!(self.kind, StmtKind::Aside(..)) {
            return;
        }
        visit(self);
        self.for_parts(&mut |part| {
            if let Part::Stmt(stmt) = part {
                stmt.walk_stmts(visit);
            }
        });
    }

    /// Whether `target` itself, not a look-alike from the same macro, is within it.
    pub fn holds(&self, target: &Expr) -> bool {
        let mut found = false;
        if self.span.contains(target.span) || target.in_macro {
            self.walk(&mut |expr| found |= std::ptr::eq(expr, target));
        }
        found
    }

    /// A block's statements, or this one alone.
    pub fn as_list(&self) -> &[Stmt] {
        if let StmtKind::Block(stmts) = &self.kind { stmts } else { std::slice::from_ref(self) }
    }
}
