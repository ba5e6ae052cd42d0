//! Calls, launches, constructions and operators.

use ustr::Ustr;

use super::class::{Bindings, Bound, Class, Found, Inferred, OPEN, Operand, Target, bound, own_arguments};
use super::inferred::Named;
use super::overload::{Arguments, builtin_result};
use super::{CallSite, Instance, Resolver, either, element_of};
use crate::model::unresolved::is_understood;
use crate::model::{Builtin, Cause, ItemId, Library, ScopeId, Unresolved, launch};
use crate::source::{FileId, Span, shared_depth};
use crate::syntax::*;

impl<'a> Resolver<'_, 'a> {
    fn values(&mut self, args: &'a [Expr]) -> Vec<Operand> {
        let is_zero = |arg: &Expr| matches!(arg.kind, ExprKind::Int(0, scalar) if scalar >= Scalar::I32);
        args.iter().map(|arg| Operand { ty: self.expression(arg), is_zero: is_zero(arg) }).collect()
    }

    fn site(&self, span: Span, expr: Option<&'a Expr>) -> CallSite<'a> {
        let aside = (self.region != self.index.decl(self.function).region).then_some(self.region);
        CallSite {
            ordinal: self.ordinal,
            span,
            expr,
            constructor_args: &[],
            static_class: None,
            callees: Vec::new(),
            certain: true,
            is_launch: false,
            launched_param: None,
            passed: Vec::new(),
            aside,
        }
    }

    pub(super) fn call(&mut self, expr: &'a Expr, callee: &'a Expr, args: &'a [Expr]) -> Inferred {
        let spread = args.last().is_some_and(|last| matches!(last.kind, ExprKind::Expand(_)));
        let mut object = self.this().reference();
        let (name, found, values) = match &callee.kind {
            ExprKind::Name(path) => match self.mention_path(path) {
                Named::Items(found) if found.iter().any(|found| self.index.decl(found.0).function().is_some()) => {
                    let values = self.values(args);
                    (&path.last, self.with_associated(found, path, &values), values)
                }
                Named::Nothing if self.dispatch_macro(&path.last.name, args).is_some() => return Inferred::Unknown,
                Named::Nothing => {
                    let values = self.values(args);
                    let mut found = self.with_associated(Vec::new(), path, &values);
                    if found.is_empty() && path.bare().is_some() && Builtin::named(&path.last.name).is_none() {
                        found = self.seen_elsewhere(path.last.name);
                    }
                    if found.is_empty() {
                        self.note_absent(expr, &values);
                        return self.leaf(expr, path, &values);
                    }
                    (&path.last, found, values)
                }
                Named::Items(found) if self.index.decl(found[0].0).variable().is_some() => {
                    self.note_variable(callee, &found[0]);
                    return self.call_value(expr, self.member_of(&object, &found[0]), args);
                }
                Named::Bound(value) if self.is_local_value(path) || value.ty().functions().is_some() => {
                    return self.call_value(expr, self.local_value(path, value.ty()), args);
                }
                named => {
                    let ty = self.named_type(path, named, &self.here);
                    self.construct(&ty, args, path.last.span);
                    return ty;
                }
            },
            ExprKind::Member { base, arrow, name } => {
                let receiver = self.receiver(base, *arrow);
                let found = self.members_of(&receiver, name.name);
                if let Some(field) = found.first().filter(|found| self.index.decl(found.0).variable().is_some()) {
                    self.note_variable(callee, field);
                    return self.call_value(expr, self.member_of(&receiver, field), args);
                }
                let first_reference = self.found.references.len();
                let values = self.values(args);
                if found.is_empty() {
                    self.note_binding(&name.name, args, first_reference);
                    let is_standard = matches!(receiver.class(), Some(Class::Missing(namespace, ..))
                        if *namespace == "std" || Library::of(namespace).is_some());
                    if !is_standard {
                        self.note_absent(expr, &values);
                    }
                }
                if let Some(Class::Missing(namespace, ..)) = receiver.class() {
                    self.found.leaves.extend(Library::of(namespace).map(|library| (library, name.name)));
                    return match name.name.as_str() {
                        "front" | "back" | "at" | "top" => element_of(&receiver),
                        "get" | "data" | "begin" => element_of(&receiver).pointer(),
                        _ => Inferred::Unknown,
                    };
                }
                object = receiver;
                (&**name, found, values)
            }
            _ => {
                let value = self.expression(callee);
                return self.call_value(expr, value, args);
            }
        };
        let found = self.fitting(found, name);
        let explicit = self.arguments(name, &self.here);
        let static_class = self.static_class(callee, &object);
        let object = Some(&object).filter(|object| object.is_known());
        let result = self.invoke(
            CallSite { static_class, ..self.site(name.span, Some(expr)) },
            &found,
            Arguments { explicit: &explicit, object, values: &values, spread },
        );
        result.or_else(|| Some(self.leaf(expr, callee.path()?, &values))).unwrap_or_default()
    }

    fn may_run_on_host(&self) -> bool {
        let specs = &self.index.decl(self.function).specs;
        specs.host || !specs.global && !specs.device
    }

    /// Notes a call of a function that the tree does not define, unless that is known to start no work.
    fn note_absent(&mut self, expr: &'a Expr, args: &[Operand]) {
        let ExprKind::Call(callee, _) = &expr.kind else { return };
        if is_understood(callee) {
            return;
        }
        let mut handed = args.iter().filter_map(|arg| arg.ty.functions()).flatten().map(|(function, ..)| *function);
        let cause = handed.find(|&id| self.index.decl(id).specs.global).map_or(Cause::Absent, Cause::AbsentLauncher);
        self.found.unresolved.push(Unresolved { from: self.function, expr, cause });
    }

    /// Notes a call of a value, unless that is a lambda of this function or an object of a library's class.
    fn note_indirect(&mut self, expr: &'a Expr, value: &Inferred) {
        let ExprKind::Call(callee, _) = &expr.kind else { return };
        let is_lambda = |expr: &Expr| matches!(expr.kind, ExprKind::Lambda(_));
        let name = callee.bare();
        let variable = name.and_then(|name| self.index.decl(self.function).variable_before(name, expr.span));
        let is_known = is_lambda(callee)
            || variable.and_then(|(_, init)| init).is_some_and(is_lambda)
            || matches!(value.class(), Some(Class::Missing(_, class, _)) if *class != "function");
        self.found.unresolved.extend((!is_known).then_some(Unresolved {
            from: self.function,
            expr,
            cause: Cause::Indirect,
        }));
    }

    /// Adds what the namespaces of the arguments' types offer.
    fn with_associated(&self, mut found: Vec<Found>, path: &Path, args: &[Operand]) -> Vec<Found> {
        if path.bare().is_none() || found.iter().any(|found| self.index.owner(found.0).is_some()) {
            return found;
        }
        let mut items = Vec::new();
        args.iter().for_each(|arg| self.associate(&arg.ty, &mut items));
        for item in items {
            let namespace =
                self.index.outwards(self.index.item(item).scope).find(|&scope| self.index.scope(scope).owner.is_none());
            for id in self.index.find_in(self.here.context.unit, namespace.unwrap_or(ScopeId::GLOBAL), path.last.name) {
                if self.index.decl(id).function().is_some() && found.iter().all(|found| found.0 != id) {
                    found.push((id, Bindings::default()));
                }
            }
        }
        found
    }

    /// Adds the classes and enums whose namespaces a type brings to a lookup: its own, its bases' and its arguments'.
    fn associate(&self, ty: &Inferred, items: &mut Vec<ItemId>) {
        match ty.plain() {
            Inferred::Pointer(inner) | Inferred::Array(inner, _) => self.associate(inner, items),
            Inferred::Enum(own) => items.push(ItemId::at(own.id as usize)),
            Inferred::Record(Class::Defined(record)) if !items.contains(&record.0) => {
                items.push(record.0);
                let args = own_arguments(self.index.decl(record.0), &record.1);
                args.iter().map(Bound::ty).chain(self.bases(record)).for_each(|inner| self.associate(&inner, items));
            }
            _ => {}
        }
    }

    /// For a name that this unit does not declare: what the header's other includers declare, or else the
    /// definitions nearest to this file, as when the header that declares them is generated by the build.
    fn seen_elsewhere(&self, name: Ustr) -> Vec<Found> {
        let file = self.index.file(self.function);
        let shares_unit = |found: &Found| self.index.facts.unit(self.index.context(found.0).unit).reaches(file);
        let mut found = self.defined_nearby(name);
        let folder = self.index.sources.file(file).folder();
        found.retain(|found| {
            let is_beside = self.index.sources.file(self.index.file(found.0)).folder() == folder;
            match Library::of(&name) {
                // A library's name means the library, except next to the tree's own stand-in for it.
                Some(_) => is_beside,
                None => shares_unit(found) || is_beside && self.index.decl(found.0).specs.global,
            }
        });
        found
    }

    pub(super) fn defined_nearby(&self, name: Ustr) -> Vec<Found> {
        let path = |id: ItemId| &self.index.sources.file(self.index.file(id)).path;
        let nearness = |id: &ItemId| shared_depth(path(*id), path(self.function));
        let declared = self.index.outwards(self.here.context.scope).flat_map(|scope| self.index.declared(scope, name));
        let is_linkable = |&id: &ItemId| {
            self.index.decl(id).body().is_some() && !self.index.is_other_program(id, self.here.context.unit)
        };
        let defined: Vec<ItemId> = declared.copied().filter(is_linkable).collect();
        let best = defined.iter().map(nearness).max();
        defined.into_iter().filter(|id| Some(nearness(id)) == best).map(|id| (id, Bindings::default())).collect()
    }

    /// A call of something that the tree does not declare.
    fn leaf(&mut self, expr: &'a Expr, path: &Path, args: &[Operand]) -> Inferred {
        let name = path.last.name;
        let library =
            path.qualifiers.iter().find_map(|namespace| Library::of(&namespace.name)).or_else(|| Library::of(&name));
        self.found.leaves.extend(library.map(|library| (library, name)));
        if let Some(kernel) = launch::kernel_position(&name).and_then(|position| args.get(position)) {
            self.launch_value(expr, &kernel.ty, &[]);
        }
        match (name.as_str(), self.arguments(&path.last, &self.here)) {
            ("make_shared" | "make_unique" | "static_pointer_cast" | "dynamic_pointer_cast", explicit) => {
                Inferred::Record(Class::Missing("std".into(), "shared_ptr".into(), explicit.into()))
            }
            _ => builtin_result(&name, args),
        }
    }

    /// A call through a variable: a functor, or a pointer to a function.
    fn call_value(&mut self, expr: &'a Expr, value: Inferred, args: &'a [Expr]) -> Inferred {
        let values = self.values(args);
        match value.functions() {
            Some(functions) => {
                // What a caller passes at run time is only one of the things that a parameter may hold.
                let callee = if let ExprKind::Call(callee, _) = &expr.kind { callee.peeled().bare() } else { None };
                let certain = self.index.decl(self.function).params().iter().all(|param| Some(param.name) != callee);
                self.invoke_each(CallSite { certain, ..self.site(expr.span, Some(expr)) }, functions, &values);
                None
            }
            None => {
                let operators = self.members_of(&value, name!("operator()"));
                if operators.is_empty() && self.may_run_on_host() {
                    self.note_indirect(expr, &value);
                }
                let call = Arguments { object: Some(&value), values: &values, ..Arguments::default() };
                self.invoke(self.site(expr.span, Some(expr)), &operators, call)
            }
        }
        .unwrap_or_default()
    }

    pub(super) fn launch(
        &mut self,
        expr: &'a Expr,
        kernel: &'a Expr,
        config: &'a [Expr],
        args: &'a [Expr],
    ) -> Inferred {
        let mut target = self.expression(kernel);
        if let (Inferred::Unknown, Some(path)) = (&target, kernel.path().filter(|path| !self.is_local_value(path))) {
            let mut found = self.defined_nearby(path.last.name);
            found.retain(|found| {
                self.index.decl(found.0).specs.global && bound(&self.here.bindings, path.last.name).is_none()
            });
            target = self.functions(&found, &path.last, &self.here);
        }
        self.values(config);
        let values = self.values(args);
        self.launch_value(expr, &target, &values);
        Inferred::Unknown
    }

    fn launch_value(&mut self, expr: &'a Expr, target: &Inferred, args: &[Operand]) {
        let site = CallSite { is_launch: true, ..self.site(expr.span, Some(expr)) };
        match target.class() {
            Some(Class::Functions(functions)) => {
                let is_host = |id: ItemId| !self.index.decl(id).specs.global;
                let all_host = functions.iter().all(|function| is_host(function.0));
                let kernels: Vec<_> =
                    functions.iter().filter(|function| all_host || !is_host(function.0)).cloned().collect();
                self.invoke_each(site, &kernels, args);
            }
            Some(Class::Parameter(position)) => {
                self.found.calls.push(CallSite { launched_param: Some(*position), ..site })
            }
            _ => {}
        }
    }

    /// Calls each function that a value may hold.
    fn invoke_each(&mut self, mut site: CallSite<'a>, functions: &[Target], args: &[Operand]) {
        let name = |function: &Target| (self.index.decl(function.0).bare(), function.2);
        for overloads in functions.chunk_by(|a, b| name(a) == name(b)).collect::<Vec<_>>() {
            if self.is_too_wide(site.span, overloads.iter().map(|function| function.0)) {
                continue;
            }
            let general = overloads
                .iter()
                .find(|function| !self.index.decl(function.0).is_specialisation())
                .unwrap_or(&overloads[0]);
            let explicit = own_arguments(self.index.decl(general.0), &general.1);
            let own = |function: &Target| function.1.len() - self.index.decl(function.0).template().len();
            let found: Vec<Found> =
                overloads.iter().map(|function| (function.0, function.1[..own(function)].into())).collect();
            let explicit = &explicit[..explicit.iter().rposition(Bound::is_known).map_or(0, |last| last + 1)];
            let spread = args.is_empty() || found.len() == 1;
            let choice = self.choose(&found, Arguments { explicit, object: None, values: args, spread });
            self.add_callees(&mut site, &choice.functions, general.2);
        }
        site.certain &= site.callees.windows(2).all(|pair| pair[0].0.function == pair[1].0.function);
        self.found.calls.push(site);
    }

    /// Records a call of the best of `found`, and returns its type. `None` means that none of them is called.
    fn invoke(&mut self, mut site: CallSite<'a>, found: &[Found], call: Arguments) -> Option<Inferred> {
        if self.is_too_wide(site.span, found.iter().map(|found| found.0)) {
            return Some(Inferred::Unknown);
        }
        let choice = self.choose(found, call);
        let result = self.result_of(choice.functions.first()?);
        let agreed = choice.functions[1..].iter().take(8).all(|other| self.result_of(other).plain() == result.plain())
            && !choice.or_builtin;
        self.add_callees(&mut site, &choice.functions, *NAMELESS);
        let is_in_tree = choice.functions.iter().all(|found| self.index.file(found.0) != FileId::PRELUDE);
        if let Some(expr) = site.expr.filter(|_| site.callees.is_empty() && is_in_tree) {
            self.note_absent(expr, call.values);
        }
        let has_prelude_rival = choice.functions.iter().any(|found| self.index.file(found.0) == FileId::PRELUDE);
        // A definition that this configuration leaves out stands in for one from a missing header.
        let is_left_out = self.is_live(self.function)
            && site.aside.is_none()
            && choice.functions.iter().all(|found| self.index.visibility(found.0, self.here.context.unit) == 1)
            && !choice.functions.iter().any(|found| self.is_live(found.0))
            && !site.callees.iter().all(|callee| self.index.is_only_linked(callee.0.function, self.here.context.unit));
        site.certain &= !choice.or_builtin
            && !has_prelude_rival
            && !is_left_out
            && site.callees.windows(2).all(|pair| pair[0].0.function == pair[1].0.function);
        site.passed =
            call.values.iter().map(|value| value.ty.clone()).enumerate().filter(|(_, ty)| ty.is_callable()).collect();
        if let (true, [(callee, _)]) = (site.certain, &site.callees[..]) {
            self.found.references.push((site.span, callee.function));
        }
        self.found.calls.push(site);
        Some(if agreed { result } else { Inferred::Unknown })
    }

    fn result_of(&self, found: &Found) -> Inferred {
        let (decl, place) = (self.index.decl(found.0), self.place_of(found));
        let declared = decl.function().map(|function| self.inferred(&function.returns, &place)).unwrap_or_default();
        if declared.is_known() && !matches!(declared.plain(), Inferred::Pointer(inner) if **inner == Inferred::Void) {
            return declared;
        }
        // A function that picks a function: any of those that it returns.
        let mut picked = declared;
        let definition = || Some(self.index.decl(*self.index.definitions(found.0, place.context.unit).first()?));
        let decl = if decl.body().is_some() { decl } else { definition().unwrap_or(decl) };
        decl.body().into_iter().for_each(|body| {
            body.walk_stmts(&mut |stmt| {
                let StmtKind::Return(Some(value)) = &stmt.kind else { return };
                let mut options = vec![value.peeled()];
                while let Some(option) = options.pop() {
                    match &option.kind {
                        ExprKind::Choice(parts) => options.extend(parts[1..].iter().map(Expr::peeled)),
                        ExprKind::Name(path) if decl.params().iter().all(|param| param.name != path.last.name) => {
                            let found: Vec<Found> = self
                                .index
                                .find_path(place.context, path)
                                .into_iter()
                                .map(|id| (id, Bindings::default()))
                                .collect();
                            if found.first().is_some_and(|first| {
                                self.index.decl(first.0).function().is_some() && self.index.owner(first.0).is_none()
                            }) {
                                picked =
                                    either(std::mem::take(&mut picked), self.functions(&found, &path.last, &place));
                            }
                        }
                        _ => {}
                    }
                }
            })
        });
        picked
    }

    fn add_callees(&mut self, site: &mut CallSite<'a>, functions: &[Found], written: Ustr) {
        for found in functions {
            if self.index.file(found.0) == FileId::PRELUDE {
                let outermost = self
                    .index
                    .outwards(self.index.item(found.0).scope)
                    .filter(|&scope| scope != ScopeId::GLOBAL)
                    .last();
                let name = self.index.decl(found.0).bare();
                let library = Library::of(&outermost.map_or(name, |scope| self.index.scope(scope).name));
                self.found.leaves.extend(library.map(|library| (library, name)));
                continue;
            }
            let declared = self.index.decl(found.0);
            let mut definitions = self.index.definitions(found.0, self.here.context.unit);
            if definitions.len() > 1 && !declared.template().is_empty() {
                let given = own_arguments(declared, &found.1);
                let verdict = |id: ItemId| {
                    self.index
                        .decl(id)
                        .is_specialisation()
                        .then(|| self.trying(id, || self.is_for(&(id, Bindings::default()), declared, &given)))
                        .flatten()
                };
                let exact = definitions.iter().any(|&id| verdict(id) == Some(true));
                definitions.retain(|&id| verdict(id).unwrap_or(!exact));
            }
            if definitions.is_empty() {
                let specialised = self.in_linked_specialisations(found);
                self.add_callees(site, &specialised, written);
            }
            let abstract_class = || self.index.owner(found.0).filter(|_| definitions.is_empty());
            let overriders = site.static_class.or_else(abstract_class).map(|class| self.overriders(found, class));
            definitions.extend(overriders.into_iter().flatten());
            if self.is_too_wide(site.span, definitions.iter().copied()) {
                site.certain = false;
                continue;
            }
            for function in definitions {
                site.certain &= !self.index.is_guess(function, self.here.context.unit);
                let instance = Instance {
                    function,
                    bindings: self.renamed(found, function),
                    unit: self.index.context_in(function, self.here.context.unit).unit,
                };
                if site.callees.iter().all(|callee| callee.0 != instance) {
                    site.callees.push((instance, written));
                }
            }
        }
    }

    /// A declaration's bindings, under the names that its definition gives the template parameters.
    fn renamed(&self, (declared, bindings): &Found, definition: ItemId) -> Bindings {
        let owner = self.index.owner(*declared).map_or(&[][..], |owner| self.index.decl(owner).template());
        let old = owner.iter().chain(self.index.decl(*declared).template());
        let new = self.index.decl(definition).templates.iter().flatten();
        let renamed = old.zip(new).filter(|(old, new)| *declared != definition && old.name != new.name);
        let renamed = renamed.map(|(old, new)| (new.name, bound(bindings, old.name).cloned().unwrap_or(OPEN)));
        bindings.iter().cloned().chain(renamed).filter(|entry| entry.1.is_known()).collect()
    }

    /// Makes an object. The result is the functions among the arguments, for a table of them.
    pub(super) fn construct(&mut self, ty: &Inferred, args: &'a [Expr], span: Span) -> Inferred {
        self.ordinal += 1;
        let values = self.values(args);
        if let Some(record) = ty.defined().filter(|_| !ty.is_reference()) {
            let mut found = Vec::new();
            for (version, bindings) in self.versions(record) {
                let name = self.index.decl(version).bare();
                let own = self.index.item(version).inner.map_or(&[][..], |scope| self.index.declared(scope, name));
                let inside = own.iter().filter(|&&id| self.index.decl(id).name.qualifiers.is_empty());
                found.extend(inside.map(|&id| (id, bindings.clone())));
            }
            let site = CallSite { constructor_args: args, ..self.site(span, None) };
            self.invoke(site, &found, Arguments { values: &values, ..Arguments::default() });
        }
        values
            .into_iter()
            .map(|value| value.ty)
            .filter(|value| value.functions().is_some())
            .fold(Inferred::Unknown, either)
    }

    /// Calls an overloaded operator, if an operand is of a class that has one.
    pub(super) fn operator(
        &mut self,
        symbol: impl std::fmt::Display,
        operands: &[Inferred],
        expr: &'a Expr,
    ) -> Option<Inferred> {
        operands.iter().find(|operand| operand.defined().is_some() || matches!(operand.plain(), Inferred::Enum(_)))?;
        let values: Vec<Operand> = operands.iter().cloned().map(Operand::of).collect();
        let path = Path::plain(format!("operator{symbol}").as_str().into(), expr.span);
        let site = || self.site(Span { end: expr.span.start, ..expr.span }, None);
        let (as_member, as_free) = (site(), site());
        let members = self.members_of(&operands[0], path.last.name);
        self.invoke(
            as_member,
            &members,
            Arguments { object: operands.first(), values: &values[1..], ..Arguments::default() },
        )
        .or_else(|| {
            let free = self
                .index
                .find(self.here.context, path.last.name)
                .into_iter()
                .filter(|&id| self.index.owner(id).is_none());
            let found = self.with_associated(free.map(|id| (id, Bindings::default())).collect(), &path, &values);
            self.invoke(as_free, &found, Arguments { values: &values, ..Arguments::default() })
        })
    }
}
