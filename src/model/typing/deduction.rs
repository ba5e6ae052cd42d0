//! Template argument deduction: finds a template's parameters from the types that its patterns must match.

use ustr::Ustr;

use super::{Bound, Classes, Instantiated, Qualifiers, Ty, same_arguments};
use crate::model::Context;
use crate::syntax::*;

/// How many aliases, or generations of bases, are followed.
const DEEPEST: u32 = 16;

/// A template's parameters, and what has been found for each.
#[derive(Clone)]
pub struct Deduction<'a, R> {
    pub params: &'a [TemplateParam],
    pub found: Vec<Option<Bound<R>>>,
    /// How many arguments were written out.
    given: usize,
    /// From where the patterns' names are looked up.
    context: Option<Context>,
    depth: u32,
    /// A type has the wrong form, or two ask for different arguments. The first of those is kept.
    pub has_failed: bool,
    /// A type that would have told something is not known.
    pub is_unsure: bool,
}

impl<'a, R: Clone + Eq> Deduction<'a, R> {
    pub fn new(params: &'a [TemplateParam], explicit: &[Bound<R>]) -> Self {
        let given = |(at, param): (usize, &TemplateParam)| match explicit.get(at..) {
            _ if params[..at].iter().any(|earlier| earlier.pack) => None,
            Some(rest @ [_, ..]) if param.pack => Some(Bound::Pack(rest.to_vec())),
            _ => explicit.get(at).cloned(),
        };
        let found: Vec<_> = params.iter().enumerate().map(given).collect();
        let given = found.iter().flatten().count();
        Self { params, found, given, context: None, depth: 0, has_failed: false, is_unsure: false }
    }

    pub fn within(self, context: Context) -> Self {
        Self { context: Some(context), ..self }
    }

    pub fn position(&self, name: Option<Ustr>) -> Option<usize> {
        self.params.iter().position(|param| Some(param.name) == name)
    }

    /// The parameters that are to be deduced and that a pattern mentions.
    fn open_in(&self, add_names: impl FnOnce(&mut Vec<Ustr>)) -> Vec<usize> {
        let mut names = Vec::new();
        add_names(&mut names);
        let is_open = |at: &usize| *at >= self.given || self.params[*at].pack;
        names.into_iter().filter_map(|name| self.position(Some(name))).filter(is_open).collect()
    }

    fn offer<'t>(&mut self, classes: &mut impl Classes<'t, Record = R>, name: Option<Ustr>, bound: Bound<R>) {
        let Some(at) = self.position(name).filter(|&at| at >= self.given) else { return };
        match &self.found[at] {
            _ if matches!(bound, Bound::Type(Ty::Unknown)) => self.is_unsure = true,
            None => self.found[at] = Some(bound),
            Some(earlier) => {
                self.has_failed |= same_arguments(classes, std::slice::from_ref(earlier), &[bound]) == Some(false)
            }
        }
    }

    /// From the arguments of a call. Each is a reference if it is an lvalue.
    pub fn match_call<'t>(&mut self, classes: &mut impl Classes<'t, Record = R>, params: &[Param], args: &[Ty<R>]) {
        for (at, param) in params.iter().enumerate().take(args.len()) {
            if param.pack {
                let open = self.open_in(|names| param.ty.add_names(names));
                return self.each(&open, &args[at..], |one, arg| one.match_argument(classes, &param.ty, arg));
            }
            self.match_argument(classes, &param.ty, &args[at]);
        }
    }

    /// From one argument of a call, or from the initialiser of a variable that is `auto`.
    pub fn match_argument<'t>(&mut self, classes: &mut impl Classes<'t, Record = R>, pattern: &Type, arg: &Ty<R>) {
        match pattern {
            Type::RvalueReference(inner) if matches!(arg, Ty::Reference(_)) && self.is_parameter(inner) => {
                self.unify(classes, inner, arg, true)
            }
            Type::Reference(inner) | Type::RvalueReference(inner) => self.unify(classes, inner, arg.referred(), true),
            _ => match pattern.plain() {
                Type::Array(element, _) => match arg.decayed() {
                    Ty::Pointer(given) => self.unify(classes, element, &given, true),
                    other => self.mismatch(pattern, &other),
                },
                pattern => self.unify(classes, pattern, &arg.decayed(), true),
            },
        }
    }

    fn is_parameter(&self, ty: &Type) -> bool {
        match ty {
            Type::Named(path) => path.last.args.is_none() && self.position(path.bare()).is_some(),
            _ => matches!(ty, Type::Auto),
        }
    }

    /// Deduces the packs among the `open` parameters, one element from each item.
    fn each<T>(&mut self, open: &[usize], items: &[T], mut deduce: impl FnMut(&mut Self, &T)) {
        let mut packs: Vec<usize> = open.iter().copied().filter(|&at| self.params[at].pack).collect();
        packs.sort_unstable();
        packs.dedup();
        let earlier: Vec<_> = packs.iter().map(|&at| self.found[at].take()).collect();
        let given = self.given;
        self.given = given.min(packs.first().copied().unwrap_or(given));
        let mut elements = vec![Vec::new(); packs.len()];
        for item in items {
            deduce(self, item);
            for (&at, elements) in packs.iter().zip(&mut elements) {
                elements.extend(self.found[at].take());
            }
        }
        self.given = given;
        for ((at, earlier), mut elements) in packs.into_iter().zip(earlier).zip(elements) {
            let is_whole = elements.len() == items.len();
            self.found[at] = match earlier {
                // What is written out is the start of the pack.
                Some(Bound::Pack(written)) if at < given => {
                    elements.splice(..written.len().min(elements.len()), written);
                    Some(Bound::Pack(elements))
                }
                None if is_whole => Some(Bound::Pack(elements)),
                earlier => earlier,
            };
        }
    }

    /// From the arguments of a template, which a specialisation's patterns must match.
    pub fn match_list<'t>(
        &mut self,
        classes: &mut impl Classes<'t, Record = R>,
        patterns: &[Argument],
        given: &[Bound<R>],
    ) {
        for (at, pattern) in patterns.iter().enumerate() {
            let rest = given.get(at..).unwrap_or_default();
            let open = || self.open_in(|names| pattern.add_names(names));
            match (pattern, rest) {
                (Argument::Type(Type::Pack(inner)), _) => {
                    self.each(&open(), rest, |one, given| one.match_bound(classes, inner, given))
                }
                (Argument::Value(Expr { kind: ExprKind::Expand(inner), .. }), _) => {
                    let name = inner.bare();
                    self.each(&open(), rest, |one, given| one.offer(classes, name, given.clone()))
                }
                (_, []) => self.has_failed = true,
                (Argument::Type(pattern), [given, ..]) => self.match_bound(classes, pattern, given),
                (Argument::Value(value), [given, ..]) => self.offer(classes, value.bare(), given.clone()),
            }
        }
    }

    fn match_bound<'t>(&mut self, classes: &mut impl Classes<'t, Record = R>, pattern: &Type, given: &Bound<R>) {
        match (pattern, given) {
            (_, Bound::Type(given)) => self.unify(classes, pattern, given, false),
            (Type::Named(path), _) if path.last.args.is_none() => self.offer(classes, path.bare(), given.clone()),
            _ => {}
        }
    }

    /// Notes that a type does not have the form of a pattern.
    fn mismatch(&mut self, pattern: &Type, given: &Ty<R>) {
        if !self.open_in(|names| pattern.add_names(names)).is_empty() {
            let is_known = !matches!(given.plain(), Ty::Unknown | Ty::Opaque(_) | Ty::Foreign | Ty::Function);
            if is_known { self.has_failed = true } else { self.is_unsure = true }
        }
    }

    /// In a call (`is_loose`), the pattern may have more qualifiers than the type, or be a base of it.
    fn unify<'t>(&mut self, classes: &mut impl Classes<'t, Record = R>, pattern: &Type, given: &Ty<R>, is_loose: bool) {
        match (pattern, given) {
            (Type::Const(inner) | Type::Volatile(inner), _) => {
                let own = if matches!(pattern, Type::Const(_)) { Qualifiers::CONST } else { Qualifiers::VOLATILE };
                if given.is_reference() || !is_loose && !given.qualifiers().includes(own) {
                    return self.mismatch(pattern, given);
                }
                self.unify(classes, inner, &given.plain().clone().qualified(given.qualifiers().without(own)), is_loose)
            }
            (Type::Named(path), _) if path.last.args.is_none() => {
                self.offer(classes, path.bare(), Bound::Type(given.clone()))
            }
            (Type::Auto, _) => self.offer(classes, Some("auto".into()), Bound::Type(given.clone())),
            (Type::Named(path), _) => self.instance(classes, pattern, path, given, is_loose),
            (Type::Array(element, length), _)
                if let (Ty::Array(inner, count), false) = (given.plain(), given.is_reference()) =>
            {
                let name = length.as_ref().and_then(|length| length.path()?.bare());
                let size = Ty::Scalar(Scalar::U64);
                let count = if *count == 0 { Bound::Type(Ty::Unknown) } else { Bound::Value((*count).into(), size) };
                self.has_failed |= !is_loose && length.is_some() && matches!(count, Bound::Type(_));
                self.offer(classes, name, count);
                self.unify(classes, element, &(**inner).clone().qualified(given.qualifiers()), is_loose)
            }
            (Type::Pointer(_), Ty::Qualified(_, inner)) if is_loose => self.unify(classes, pattern, inner, true),
            (Type::Pointer(pattern), Ty::Pointer(given))
            | (Type::Reference(pattern), Ty::Reference(given))
            | (Type::RvalueReference(pattern), Ty::RvalueReference(given)) => {
                self.unify(classes, pattern, given, is_loose)
            }
            // The signature of a function is not kept.
            (Type::Function(..), _) | (Type::Pointer(_), Ty::Function) => self.is_unsure = true,
            (Type::Of { .. }, _) => {}
            _ => self.mismatch(pattern, given),
        }
    }

    /// Matches `Name<…>`, which is a class template, an alias or a parameter.
    fn instance<'t>(
        &mut self,
        classes: &mut impl Classes<'t, Record = R>,
        pattern: &Type,
        path: &Path,
        given: &Ty<R>,
        is_loose: bool,
    ) {
        let is_member =
            path.qualifiers.iter().any(|owner| owner.args.is_some() || self.position(Some(owner.name)).is_some());
        if is_member || self.depth >= DEEPEST || self.open_in(|names| pattern.add_names(names)).is_empty() {
            return;
        }
        let (patterns, own) = (path.last.args.as_deref().unwrap_or_default(), self.position(path.bare()));
        let index = classes.index();
        let named = self.context.filter(|_| own.is_none()).and_then(|from| {
            let id = *index.find_path(from, path).first()?;
            Some((index.decl(id), index.context_in(id, from.unit)))
        });
        if let Some((alias @ Decl { kind: DeclKind::Alias(target), .. }, context)) = named {
            let params = alias.template();
            let mut inner = Deduction { depth: self.depth + 1, ..Deduction::new(params, &[]).within(context) };
            inner.unify(classes, target, given, is_loose);
            (self.has_failed, self.is_unsure) =
                (self.has_failed || inner.has_failed, self.is_unsure || inner.is_unsure);
            // What the alias does not pass on tells nothing.
            let found: Vec<_> = inner.found.into_iter().map_while(|found| found).collect();
            let found = Bound::flattened(&found);
            let has_all =
                found.len() >= params.len() || params.last().is_some_and(|last| last.pack) && !found.is_empty();
            return self.match_list(
                classes,
                if has_all { patterns } else { &patterns[..found.len().min(patterns.len())] },
                &found,
            );
        }
        let is_class = named.is_some() || own.is_some();
        let Ty::Record(record) = given.plain() else {
            return if is_class { self.mismatch(pattern, given) } else { self.is_unsure = true };
        };
        let is_meant = |instance: &Instantiated<R>| own.is_some() || instance.name == path.last.name;
        match nearest_instance(classes, record, &is_meant, if is_loose { DEEPEST } else { 0 }) {
            Ok(instance) => {
                self.offer(classes, path.bare(), instance.template);
                self.match_list(classes, patterns, &instance.args);
            }
            Err(true) if is_class => self.has_failed = true,
            Err(_) => self.is_unsure = true,
        }
    }
}

/// What the `auto` in a type stands for, given the type of its initialiser.
pub fn deduce_auto<'t, C: Classes<'t>>(
    classes: &mut C,
    written: &Type,
    given: &Ty<C::Record>,
) -> Option<Ty<C::Record>> {
    let params = [TemplateParam { name: "auto".into(), ty: None, default: None, pack: false }];
    let mut deduction = Deduction::new(&params, &[]);
    deduction.match_argument(classes, written, given);
    if let Some(Bound::Type(ty)) = deduction.found.pop()? { Some(ty) } else { None }
}

/// The class itself or its nearest base that passes a test; or else, whether all of those are known.
fn nearest_instance<'t, C: Classes<'t>>(
    classes: &mut C,
    record: &C::Record,
    is_meant: &dyn Fn(&Instantiated<C::Record>) -> bool,
    generations: u32,
) -> Result<Instantiated<C::Record>, bool> {
    match classes.as_instance(record) {
        Some(instance) if is_meant(&instance) => return Ok(instance),
        _ if generations == 0 => return Err(true),
        _ => {}
    }
    let (bases, mut are_all) = classes.known_bases(record);
    for base in bases {
        match nearest_instance(classes, &base, is_meant, generations - 1) {
            Err(are_known) => are_all &= are_known,
            found => return found,
        }
    }
    Err(are_all)
}
