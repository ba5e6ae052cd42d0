//! Concepts and `requires`. Each way to constrain a declaration becomes an expression among its constraints.

use ustr::Ustr;

use super::{Closer, Reader};
use crate::syntax::outline::{TEMPLATE, TYPE, VALUE};
use crate::syntax::*;

/// `Concept<first, …>`, from `Concept<…>`.
pub(super) fn applied(mut concept: Path, first: Type, is_pack: bool) -> Expr {
    let span = concept.last.span;
    concept.last.args.get_or_insert_default().insert(0, Argument::Type(first));
    let made = |kind| Expr { kind, span, in_macro: true, height: 1 };
    let test = made(ExprKind::Name(Box::new(concept)));
    if is_pack { made(ExprKind::Fold(BinaryOp::And, Box::new([Some(test), None]))) } else { test }
}

/// The `auto` in a type.
fn placeholder(ty: &mut Type) -> Option<&mut Type> {
    match ty {
        Type::Auto => Some(ty),
        Type::Const(inner)
        | Type::Volatile(inner)
        | Type::Pointer(inner)
        | Type::Reference(inner)
        | Type::RvalueReference(inner)
        | Type::Array(inner, _) => placeholder(inner),
        _ => None,
    }
}

impl Reader<'_> {
    /// `concept Name = …;`
    pub(super) fn concept(&mut self) -> Option<Vec<Decl>> {
        let start = self.at;
        self.at += 1;
        let name = Path::plain(self.name()?, self.span_from(start + 1));
        self.expect("=")?;
        let test = self.closed_by(Closer::None, Self::choice)?;
        self.simple(DeclKind::Concept(test), name, start)
    }

    /// The name of a concept, with any arguments. Only a concept is a template and a value where a type could stand.
    pub(super) fn concept_name(&mut self) -> Option<Path> {
        self.attempt(|reader| reader.path(true).filter(|path| reader.sort_of(path) == TEMPLATE | VALUE))
    }

    /// What follows `requires` in a declaration. Its operands are primary, so that it ends before the declaration does.
    pub(super) fn requires_clause(&mut self) -> Option<Expr> {
        self.joined_by(BinaryOp::Or, |reader| {
            reader.joined_by(BinaryOp::And, |reader| {
                let start = reader.at;
                if !reader.is_name(0) && reader.peek() != "::" {
                    return reader.primary();
                }
                let path = reader.path(true)?;
                reader.node(ExprKind::Name(Box::new(path)), start)
            })
        })
    }

    fn joined_by(&mut self, op: BinaryOp, operand: impl Fn(&mut Self) -> Option<Expr>) -> Option<Expr> {
        let start = self.at;
        let mut all = operand(self)?;
        while BinaryOp::from_text(self.peek()) == Some(op) {
            self.at += 1;
            let next = operand(self)?;
            all = self.node(ExprKind::Binary(op, Box::new(all), Box::new(next)), start)?;
        }
        Some(all)
    }

    /// What follows `requires` in an expression.
    pub(super) fn requires_expression(&mut self) -> Option<ExprKind> {
        let params = if self.peek() == "(" { self.parameters()?.0 } else { Vec::new() };
        self.locals.extend(params.iter().map(|param| (param.name, VALUE)));
        self.expect("{")?;
        let mut requirements = Vec::new();
        while !self.eat("}") {
            if self.eat("requires") {
                requirements.push(Requirement::Holds(self.expression()?));
            } else if self.eat("{") {
                let expr = self.expression()?;
                self.expect("}")?;
                self.eat("noexcept");
                requirements.push(Requirement::Valid(Argument::Value(expr.clone())));
                if self.eat("->") {
                    let result = Type::Of { expr: Box::new(expr), is_bracketed: true };
                    requirements.push(Requirement::Holds(applied(self.path(true)?, result, false)));
                }
            } else if let Some(ty) = self.attempt(Self::required_type) {
                requirements.push(Requirement::Valid(Argument::Type(ty)));
            } else {
                requirements.push(Requirement::Valid(Argument::Value(self.expression()?)));
            }
            self.expect(";")?;
        }
        Some(ExprKind::Requires(params, requirements))
    }

    fn required_type(&mut self) -> Option<Type> {
        self.expect("typename")?;
        let path = self.path(true).filter(|_| self.peek() == ";")?;
        Some(Type::Named(Box::new(path)))
    }

    /// Gives a function a template parameter for each parameter that is `auto`, as C++ defines those.
    pub(super) fn invent_parameters(&mut self, decl: &mut Decl) {
        let DeclKind::Function(function) = &mut decl.kind else { return };
        let mut invented = Vec::new();
        for param in &mut function.params {
            let Some(auto) = placeholder(&mut param.ty) else { continue };
            let name = Ustr::from(&format!("{INVENTED}{}", invented.len() + 1));
            *auto = Type::Named(Box::new(Path::plain(name, param.span)));
            let is_inside = |entry: &(u32, Path)| (param.span.start..param.span.end).contains(&entry.0);
            if let Some(at) = self.constrained.iter().rposition(is_inside) {
                decl.constraints.push(applied(self.constrained.remove(at).1, auto.clone(), param.pack));
            }
            invented.push(TemplateParam { name, ty: None, default: None, pack: param.pack });
        }
        decl.templates.extend((!invented.is_empty()).then_some(invented));
    }

    /// `Concept T` among a template's parameters.
    pub(super) fn constrained_parameter(&mut self, constraints: &mut Vec<Expr>) -> Option<TemplateParam> {
        let concept = self.concept_name().filter(|_| self.peek() != "auto")?;
        let pack = self.eat("...");
        let name = self.name().unwrap_or_else(|| format!("(unnamed {})", self.at).as_str().into());
        let default = if self.eat("=") { Some(self.argument()?) } else { None };
        let own = Type::Named(Box::new(Path::plain(name, concept.last.span)));
        constraints.push(applied(concept, own, pack));
        self.locals.push((name, TYPE));
        Some(TemplateParam { name, ty: None, default, pack })
    }
}
