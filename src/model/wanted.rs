//! The members that a template asks of one of its type parameters, and the classes in the tree that have them.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ustr::Ustr;

use super::{Context, Index, ItemId};
use crate::source::shared_depth;
use crate::syntax::*;

/// Through how many templates that it is passed on to a parameter is followed.
const DEEPEST: u32 = 3;
/// How many declarations are read for one parameter.
const MOST_READ: usize = 48;
/// Some members are used only where a class has them, so a class need have only this many of every three.
const NEEDED_OF_THREE: usize = 2;
const MOST_CLASSES: usize = 3;

/// Reads one declaration for what it does with a type.
struct Reading<'i, 'a> {
    index: &'i Index<'a>,
    context: Context,
    /// The type's names here, and the variables that have it.
    types: Vec<Ustr>,
    variables: Vec<Ustr>,
    members: BTreeSet<&'static str>,
    /// The templates that it is passed to, and what those call it.
    passed: Vec<(ItemId, Ustr)>,
}

impl<'a> Index<'a> {
    /// The members that a template, or one that it passes the type on to, uses of a type parameter.
    pub fn members_used(&self, decl: &'a Decl, context: Context, param: Ustr) -> Vec<&'static str> {
        let (mut members, mut pending, mut read) = (BTreeSet::new(), vec![(decl, context, param, 0)], 0);
        while let Some(&(decl, context, param, depth)) = pending.get(read).filter(|_| read < MOST_READ) {
            let (types, variables, passed) = (vec![param], Vec::new(), Vec::new());
            let mut reading = Reading { index: self, context, types, variables, members, passed };
            reading.declaration(decl);
            for (id, name) in reading.passed.into_iter().filter(|_| depth < DEEPEST) {
                let is_new = pending.iter().all(|old| !std::ptr::eq(old.0, self.decl(id)) || old.2 != name);
                pending.extend(is_new.then(|| (self.decl(id), self.context_in(id, context.unit), name, depth + 1)));
            }
            (members, read) = (reading.members, read + 1);
        }
        members.into_iter().collect()
    }

    /// The classes that have most of these members, the likeliest first. One member alone has to single a class out.
    pub fn classes_with(&self, members: &[&str], near: &Decl) -> Vec<ItemId> {
        let names: Vec<Ustr> = members.iter().map(|name| Ustr::from(name)).collect();
        let path = |decl: &Decl| &self.sources.file(decl.span.file).path;
        let mut found: Vec<(usize, ItemId)> = Vec::new();
        for id in self.ids().filter(|&id| self.item(id).inner.is_some() && self.owner(id).is_none()) {
            let decl = self.decl(id);
            let Some(record) =
                decl.record().filter(|_| decl.name.last.args.is_none() && !self.sources.file(decl.span.file).outside)
            else {
                continue;
            };
            let bases = record.bases.iter().filter_map(|base| match base {
                Type::Named(base) => self.scope_named(self.context(id), base, 0),
                _ => None,
            });
            let scopes: Vec<_> = self.item(id).inner.into_iter().chain(bases).collect();
            let count = names
                .iter()
                .filter(|&&name| scopes.iter().any(|&scope| !self.declared(scope, name).is_empty()))
                .count();
            found.extend((count > 0 && 3 * count >= NEEDED_OF_THREE * names.len()).then_some((count, id)));
        }
        if names.len() == 1 && found.len() > 1 {
            return Vec::new();
        }
        found.sort_by_key(|&(count, id)| Reverse((count, shared_depth(path(self.decl(id)), path(near)))));
        found.into_iter().take(MOST_CLASSES).map(|entry| entry.1).collect()
    }
}

impl Reading<'_, '_> {
    fn is_it(&self, ty: &Type) -> bool {
        matches!(ty.plain(), Type::Named(path) if path.bare().is_some_and(|name| self.types.contains(&name)))
    }

    fn has_it(&self, expr: &Expr) -> bool {
        expr.bare().is_some_and(|name| self.variables.contains(&name))
    }

    fn variable(&mut self, name: Ustr, ty: &Type) {
        self.ty(ty);
        self.variables.retain(|other| *other != name);
        self.variables
            .extend((self.is_it(ty) || ty.element().is_some_and(|element| self.is_it(element))).then_some(name));
    }

    fn declaration(&mut self, decl: &Decl) {
        match &decl.kind {
            DeclKind::Function(function) => {
                function.params.iter().for_each(|param| self.variable(param.name, &param.ty));
                function.body.iter().for_each(|body| self.statement(body));
            }
            DeclKind::Record(record) => record.members.iter().flatten().for_each(|member| self.declaration(member)),
            DeclKind::Variable(variable) => {
                variable.init.iter().for_each(|init| self.expression(init));
                self.variable(decl.bare(), &variable.ty);
            }
            DeclKind::Alias(ty) if self.is_it(ty) => self.types.push(decl.bare()),
            DeclKind::Alias(ty) => self.ty(ty),
            _ => {}
        }
    }

    fn statement(&mut self, stmt: &Stmt) {
        stmt.for_parts(&mut |part| match part {
            Part::Stmt(stmt) => self.statement(stmt),
            Part::Expr(expr) => self.expression(expr),
            Part::Decl(decl) => self.declaration(decl),
        });
    }

    fn expression(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Name(path) => self.path(path),
            ExprKind::Cast(ty, _) => self.ty(ty),
            ExprKind::Member { base, name, .. } if self.has_it(base) => drop(self.members.insert(name.name.as_str())),
            ExprKind::Call(callee, _) if self.has_it(callee) => drop(self.members.insert("operator()")),
            ExprKind::Call(callee, args) | ExprKind::Launch(callee, _, args) => {
                let positions: Vec<usize> = (0..args.len()).filter(|&at| self.has_it(&args[at])).collect();
                for id in callee
                    .path()
                    .filter(|_| !positions.is_empty())
                    .map(|path| self.index.find_path(self.context, path))
                    .unwrap_or_default()
                {
                    let callee = self.index.decl(id);
                    for param in positions.iter().filter_map(|&at| callee.params().get(at)) {
                        let is_its = |own: &&TemplateParam| matches!(param.ty.plain(), Type::Named(path) if path.bare() == Some(own.name));
                        self.passed.extend(callee.template().iter().find(is_its).map(|own| (id, own.name)));
                    }
                }
            }
            _ => {}
        }
        expr.for_operands(&mut |operand| self.expression(operand));
        expr.inner_body().into_iter().for_each(|body| self.statement(body));
    }

    fn ty(&mut self, ty: &Type) {
        match ty.plain() {
            Type::Named(path) => self.path(path),
            Type::Pointer(inner) | Type::Array(inner, _) => self.ty(inner),
            _ => {}
        }
    }

    fn path(&mut self, path: &Path) {
        if let (Some(owner), Some(member)) = (path.qualifiers.first(), path.segments().nth(1))
            && self.types.contains(&owner.name)
        {
            self.members.insert(member.name.as_str());
        }
        for (at, arg) in path.last.args.iter().flatten().enumerate() {
            match arg {
                Argument::Type(ty) if self.is_it(ty) => {
                    let general = self
                        .index
                        .find_path(self.context, path)
                        .into_iter()
                        .filter(|&id| self.index.decl(id).name.last.args.is_none());
                    self.passed
                        .extend(general.filter_map(|id| Some((id, self.index.decl(id).template().get(at)?.name))));
                }
                Argument::Type(ty) => self.ty(ty),
                Argument::Value(value) => self.expression(value),
            }
        }
    }
}
