//! Declarations: namespaces, templates, records, enums, functions and variables.

use ustr::Ustr;

use super::types::{Declarator, Position};
use super::{Closer, OWN_CLASS, Reader, trimmed};
use crate::preprocess::{Kind, spell};
use crate::syntax::outline::{TEMPLATE, TYPE, VALUE};
use crate::syntax::*;

impl Reader<'_> {
    /// The items up to a `}` or the end. `class` names the record whose members they are.
    pub(super) fn items(&mut self, class: Option<Ustr>) -> Vec<Decl> {
        let position = if class.is_some() { Position::Member } else { Position::Namespace };
        let mut items = Vec::new();
        loop {
            self.asides(|reader| items.extend(reader.items(class)));
            if self.at_end() || self.peek() == "}" {
                return trimmed(items);
            }
            match self.attempt(|reader| reader.nested(|reader| reader.declaration(position))) {
                Some(decls) => items.extend(decls),
                None if self.skip_macro_call() => {}
                None => self.recover(),
            }
        }
    }

    /// Skips `NAME(…)` or `NAME` where that must be a macro from a missing header.
    fn skip_macro_call(&mut self) -> bool {
        let shouts = !self.peek().contains(|c: char| c.is_ascii_lowercase());
        let is_macro = self.is_name(0)
            && (self.ahead(1) == "("
                || shouts && (self.kind_is(1, Kind::Word) || matches!(self.ahead(1), "" | "}" | ";")));
        if is_macro {
            self.at += 1;
            while matches!(self.peek(), "(" | "." | "->") {
                if self.peek() == "(" { self.skip_group() } else { self.at += 2 }
            }
        }
        is_macro
    }

    /// A declaration that has been read from the token `start`, with its name at the token `named`.
    pub(super) fn decl(&self, kind: DeclKind, name: Path, specs: Specs, start: usize, head_end: usize) -> Decl {
        let tokens = &self.stream.tokens;
        let start = start.min(tokens.len() - 1);
        let head = &tokens[start..head_end.clamp(start + 1, tokens.len())];
        let span = self.span_from(start);
        let is_generated = head.iter().all(|token| token.expanded);
        let end = if is_generated { span.end } else { head[head.len() - 1].end.max(span.start) };
        Decl {
            kind,
            name,
            span,
            head: crate::source::Span { end, ..span },
            generated: is_generated.then(|| spell(head)),
            region: head[head.len() - 1].region,
            templates: Vec::new(),
            constraints: Vec::new(),
            specs: Specs { is_hidden: self.is_hidden, ..specs },
        }
    }

    pub(super) fn simple(&mut self, kind: DeclKind, name: Path, start: usize) -> Option<Vec<Decl>> {
        let head_end = self.at;
        self.expect(";")?;
        Some(vec![self.decl(kind, name, Specs::default(), start, head_end)])
    }

    pub(super) fn declaration(&mut self, position: Position) -> Option<Vec<Decl>> {
        let start = self.at;
        match (self.peek(), self.ahead(1)) {
            (";", _) => self.at += 1,
            (access @ ("public" | "private" | "protected"), ":") => {
                self.is_hidden = access != "public";
                self.at += 2;
            }
            ("concept", _) if self.ahead(2) == "=" => return self.concept(),
            ("static_assert", "(")
                if position != Position::Namespace
                    && let Some(test) = self.attempt(Self::assertion) =>
            {
                return Some(vec![self.decl(
                    DeclKind::Assertion(test),
                    Path::default(),
                    Specs::default(),
                    start,
                    self.at,
                )]);
            }
            ("static_assert" | "_Static_assert" | "asm" | "__asm__" | "_Pragma" | "__pragma", "(") => {
                self.at += 1;
                self.skip_group();
            }
            ("namespace", _) | ("inline", "namespace") => return self.namespace(),
            ("extern", _) if self.kind_is(1, Kind::String) && self.ahead(2) == "{" => {
                self.at += 3;
                return Some(vec![self.namespace_body(Path::default(), true, start)]);
            }
            ("template", "<") => return self.scoped(|reader| reader.template(position)),
            ("template", _)
                if position == Position::Namespace
                    && let Some(instance) = self.attempt(Self::instantiation) =>
            {
                return Some(vec![instance]);
            }
            ("extern", "template") | ("template", _) => {
                // An explicit instantiation declares nothing new.
                self.recover();
                self.unread.pop();
            }
            ("using", _) => return self.using(),
            _ => return self.declarators(position),
        }
        Some(Vec::new())
    }

    /// `template void scale<float>(float*);`
    fn instantiation(&mut self) -> Option<Decl> {
        self.at += 1;
        let mut decl = self.declarators(Position::Namespace)?.pop()?;
        decl.specs.is_instantiation = true;
        (decl.function().is_some() && decl.body().is_none()).then_some(decl)
    }

    /// The test of a `static_assert`.
    fn assertion(&mut self) -> Option<Expr> {
        self.at += 2;
        let test = self.call_arguments()?.into_iter().next()?;
        self.eat(";");
        Some(test)
    }

    fn namespace(&mut self) -> Option<Vec<Decl>> {
        let start = self.at;
        let inline = self.eat("inline");
        self.at += 1;
        self.attributes(&mut Specs::default());
        let mut nested = vec![(inline, Path::default())];
        while self.is_name(0) {
            let last = nested.len() - 1;
            nested[last].1 = Path::plain(self.name()?, self.span_from(self.at - 1));
            if !self.eat("::") {
                break;
            }
            nested.push((self.eat("inline"), Path::default()));
        }
        let (inline, name) = nested.pop()?;
        if self.eat("=") {
            let target = self.path(false)?;
            return self.simple(DeclKind::NamespaceAlias(target), name, start);
        }
        self.attributes(&mut Specs::default());
        let head_end = self.at;
        self.expect("{")?;
        let innermost = self.namespace_body(name, inline, start);
        let around = |inner, (inline, name)| {
            self.decl(DeclKind::Namespace { inline, members: vec![inner] }, name, Specs::default(), start, head_end)
        };
        Some(vec![nested.into_iter().rev().fold(innermost, around)])
    }

    fn namespace_body(&mut self, name: Path, inline: bool, start: usize) -> Decl {
        let head_end = self.at - 1;
        let members = self.items(None);
        self.eat("}");
        self.decl(DeclKind::Namespace { inline, members }, name, Specs::default(), start, head_end)
    }

    fn using(&mut self) -> Option<Vec<Decl>> {
        let start = self.at;
        self.at += 1;
        if self.eat("namespace") || self.eat("enum") {
            let name = self.path(false)?;
            return self.simple(DeclKind::UsingNamespace, name, start);
        }
        self.eat("typename");
        let name = self.path(true)?;
        self.attributes(&mut Specs::default());
        let mut decls = Vec::new();
        let kind = if !self.eat("=") {
            DeclKind::Using
        } else if matches!(self.peek(), "struct" | "class" | "union") && self.ahead(1) == "{" {
            DeclKind::Alias(self.nested(|reader| reader.tagged_type(&Specs::default(), Some(&mut decls)))?)
        } else {
            DeclKind::Alias(self.type_name()?)
        };
        self.eat("...");
        decls.extend(self.simple(kind, name, start)?);
        Some(decls)
    }

    fn template(&mut self, position: Position) -> Option<Vec<Decl>> {
        let start = self.at;
        self.at += 1;
        let (params, constraints) = self.template_head()?;
        let inner = self.at;
        let mut decls = self.nested(|reader| reader.declaration(position))?;
        let from = self.span_from(start).start;
        for decl in &mut decls {
            decl.add_template(params.clone(), constraints.clone());
            (decl.span.start, decl.head.start) = (from.min(decl.span.start), from.min(decl.head.start));
            if let Some(head) = &mut decl.generated {
                *head = format!("{} {head}", spell(&self.stream.tokens[start..inner]));
            }
        }
        Some(decls)
    }

    /// The parameters after `template`, and their constraints.
    pub(super) fn template_head(&mut self) -> Option<(Vec<TemplateParam>, Vec<Expr>)> {
        let mut constraints = Vec::new();
        let mut param = |reader: &mut Self| {
            reader.attempt(|reader| reader.constrained_parameter(&mut constraints)).or_else(|| reader.template_param())
        };
        self.expect("<")?;
        let params = self.nested(|reader| reader.closed_by(Closer::Angle, |reader| reader.list(">", &mut param)))?;
        if self.eat("requires") {
            constraints.push(self.closed_by(Closer::None, Self::requires_clause)?);
        }
        Some((params, constraints))
    }

    fn template_param(&mut self) -> Option<TemplateParam> {
        let is_template = self.eat("template");
        if is_template {
            self.scoped(Self::template_head)?;
        }
        let names_type = matches!(self.peek(), "typename" | "class")
            && !matches!(self.ahead(2), "::" | "<")
            && self.ahead(1) != "::";
        if !names_type {
            let Param { name, ty, default, pack, .. } = self.parameter()?;
            self.locals.push((name, VALUE));
            return Some(TemplateParam { name, ty: Some(ty), default: default.map(Argument::Value), pack });
        }
        self.at += 1;
        let pack = self.eat("...");
        let name = self.name().unwrap_or_default();
        let default = if self.eat("=") { Some(self.argument()?) } else { None };
        self.locals.push((name, if is_template { TYPE | TEMPLATE } else { TYPE }));
        Some(TemplateParam { name, ty: None, default, pack })
    }

    /// `struct …`, `class …`, `union …` or `enum …`, as a mention or with a body.
    pub(super) fn tagged_type(&mut self, outer: &Specs, defined: Option<&mut Vec<Decl>>) -> Option<Type> {
        let (start, keyword) = (self.at, self.peek());
        self.at += 1;
        let scoped = keyword == "enum" && (self.eat("class") || self.eat("struct"));
        let mut specs = Specs::default();
        self.attributes(&mut specs);
        // `class EXPORT Name {`, with the macro's header missing.
        self.at += usize::from(
            self.is_name(0)
                && self.is_name(1)
                && matches!(self.ahead(2), "{" | ":")
                && self.ahead(1) != "final"
                && !self.peek().contains(char::is_lowercase),
        );
        let name = if self.is_name(0) || self.peek() == "::" { Some(self.path(true)?) } else { None };
        self.eat("final");
        let Some(defined) = defined.filter(|_| matches!(self.peek(), "{" | ":" | ";") && !outer.friend) else {
            return name.map(|name| Type::Named(Box::new(name)));
        };
        let (bases, has_virtual_base) = if self.eat(":") { self.bases()? } else { (Vec::new(), false) };
        let head_end = self.at;
        let name = name.unwrap_or_else(|| self.name_for_unnamed(outer.typedef));
        let first = defined.len();
        let kind = if keyword == "enum" {
            if self.eat("{") {
                defined.extend(self.list("}", Self::enumerator)?);
            }
            self.attributes(&mut specs);
            DeclKind::Enum { base: bases.into_iter().next(), scoped }
        } else {
            let packing = self.packing.at(self.span_from(start).start);
            let outer = std::mem::replace(&mut self.is_hidden, keyword == "class");
            let members = self.eat("{").then(|| self.members(name.last.name));
            self.is_hidden = outer;
            let mut members = members.map_or(Some(None), |members| members.map(Some))?;
            let asserted = members
                .iter_mut()
                .flat_map(|all| all.extract_if(.., |member| matches!(member.kind, DeclKind::Assertion(_))));
            let assertions = asserted
                .filter_map(|member| if let DeclKind::Assertion(test) = member.kind { Some(test) } else { None })
                .collect();
            self.attributes(&mut specs);
            DeclKind::Record(Record { keyword, bases, has_virtual_base, assertions, packing, members })
        };
        let start = if outer.typedef { start.saturating_sub(1) } else { start };
        defined.insert(first, self.decl(kind, name.clone(), specs, start, head_end));
        Some(Type::Named(Box::new(name)))
    }

    /// `typedef struct { … } Name;` is called `Name`. Any other gets a name that no source can spell.
    fn name_for_unnamed(&mut self, typedef: bool) -> Path {
        let open = self.at;
        self.skip_group();
        self.attributes(&mut Specs::default());
        let named = if typedef && matches!(self.ahead(1), ";" | ",") {
            self.attempt(|reader| reader.path(false))
        } else {
            None
        };
        self.at = open;
        let span = self.span_from(open);
        named.unwrap_or_else(|| {
            Path::plain(format!("(unnamed {}.{}.{open})", span.file.0, span.start).as_str().into(), span)
        })
    }

    /// The bases, and whether one is virtual.
    fn bases(&mut self) -> Option<(Vec<Type>, bool)> {
        let (mut bases, mut is_virtual) = (Vec::new(), false);
        loop {
            while matches!(self.peek(), "public" | "private" | "protected" | "virtual") {
                is_virtual |= self.peek() == "virtual";
                self.at += 1;
            }
            let base = self.specifiers(&mut Specs::default(), None, Position::TypeOnly)?;
            bases.push(if self.eat("...") { Type::Pack(Box::new(base)) } else { base });
            if !self.eat(",") {
                return Some((bases, is_virtual));
            }
        }
    }

    fn members(&mut self, class: Ustr) -> Option<Vec<Decl>> {
        let sort = self.sort(class) & TEMPLATE;
        let members = self.scoped(|reader| {
            reader.locals.push((class, TYPE | OWN_CLASS | sort));
            reader.closed_by(Closer::None, |reader| Some(reader.items(Some(class))))
        });
        self.eat("}");
        members
    }

    fn enumerator(&mut self) -> Option<Decl> {
        let start = self.at;
        let name = Path::plain(self.name()?, self.span_from(start));
        self.attributes(&mut Specs::default());
        let value = if self.eat("=") { Some(self.assignment()?) } else { None };
        Some(self.decl(DeclKind::Enumerator(value), name, Specs::default(), start, self.at))
    }

    /// Specifiers, and then what they declare.
    fn declarators(&mut self, position: Position) -> Option<Vec<Decl>> {
        let start = self.at;
        let (mut specs, mut decls) = (Specs::default(), Vec::with_capacity(1));
        let base = self.specifiers(&mut specs, Some(&mut decls), position)?;
        if self.peek() == ";" && (!decls.is_empty() || specs.friend) {
            self.at += 1;
            // The fields of an unnamed union belong to what is around it.
            if decls.first().is_some_and(|first| first.bare().starts_with('(') && first.record().is_some()) {
                let variable = Variable { ty: base, init: None, bits: None, bindings: Vec::new() };
                decls.push(self.decl(DeclKind::Variable(variable), Path::default(), specs, start, start));
            }
            return Some(decls);
        }
        loop {
            let decl = self.one_declarator(base.clone(), specs.clone(), start, position)?;
            let has_body = decl.body().is_some();
            let renames_itself = specs.typedef
                && matches!((&decl.kind, decls.first()), (DeclKind::Alias(Type::Named(_)), Some(first)) if first.bare() == decl.bare());
            match decls.first_mut() {
                Some(first) if renames_itself && decl.specs.align.is_empty() => first.span = decl.span,
                // The alignment is the typedef's, and does not round the size up.
                Some(first) if renames_itself => {
                    (first.span, first.specs.typedef_align) = (decl.span, decl.specs.align)
                }
                _ => decls.push(decl),
            }
            if has_body || !self.eat(",") {
                return (has_body || self.eat(";")).then_some(decls);
            }
        }
    }

    pub(super) fn one_declarator(
        &mut self,
        base: Type,
        mut specs: Specs,
        start: usize,
        position: Position,
    ) -> Option<Decl> {
        let (named_at, mut bindings) = (self.at, Vec::new());
        let is_bindings = matches!(base.plain(), Type::Auto)
            && (self.peek() == "[" || self.ahead(1) == "[" && self.peek().starts_with('&'));
        let Declarator { name, ty, variadic, .. } = if is_bindings {
            let ty = self.pointers(base);
            self.expect("[")?;
            bindings = self.list("]", Self::name)?;
            Declarator { name: Some(Path::default()), ty, pack: false, variadic: false }
        } else {
            self.declarator(base, position)?
        };
        let name = name.or_else(|| (position == Position::Member && self.peek() == ":").then(Path::default))?;
        if position == Position::Local {
            let sort = if specs.typedef { TYPE } else { VALUE };
            self.locals.extend(bindings.iter().chain([&name.last.name]).map(|&name| (name, sort)));
        }
        self.attributes(&mut specs);
        let mut constraints = Vec::new();
        let (kind, head_end) = match ty {
            _ if specs.typedef => (DeclKind::Alias(ty), self.at),
            Type::Function(returns, params) => {
                let role = self.role(&name, &returns);
                let mut function = Function::new(role, *returns, params, variadic);
                if role == Role::Conversion {
                    let after = self.at;
                    self.at =
                        named_at + self.stream.tokens[named_at..].iter().position(|token| token.is("operator"))? + 1;
                    function.returns = self.conversion_type()?;
                    self.at = after;
                }
                let head_end = self.function_rest(&mut function, &mut specs, &mut constraints)?;
                specs.global |= position == Position::Namespace && self.hides_global(&function, &specs, start);
                self.distrust(&mut function, start);
                (DeclKind::Function(function), head_end)
            }
            _ => {
                let head_end = self.at;
                let bits =
                    if position == Position::Member && self.eat(":") { Some(Box::new(self.choice()?)) } else { None };
                self.attributes(&mut specs);
                (DeclKind::Variable(Variable { ty, init: self.initializer()?, bits, bindings }), head_end)
            }
        };
        let mut decl = Decl { constraints, ..self.decl(kind, name, specs, start, head_end) };
        self.invent_parameters(&mut decl);
        Some(decl)
    }

    fn role(&self, name: &Path, returns: &Type) -> Role {
        let bare = name.last.name;
        match () {
            () if !matches!(returns, Type::Void) => Role::Plain,
            () if bare.starts_with('~') => Role::Destructor,
            () if bare.starts_with("operator ") && !bare.starts_with("operator delete") => Role::Conversion,
            () if name.qualifiers.last().map(|class| class.name).or(self.class_name()) == Some(bare) => {
                Role::Constructor
            }
            () => Role::Plain,
        }
    }

    fn initializer(&mut self) -> Option<Option<Expr>> {
        let start = self.at;
        Some(match self.peek() {
            "=" | "{" => {
                self.eat("=");
                Some(self.assignment()?)
            }
            "(" => {
                self.at += 1;
                let args = self.call_arguments()?;
                Some(self.node(ExprKind::List(args), start)?)
            }
            _ => None,
        })
    }

    /// What follows a function's parameters. Returns the index of the token after its head.
    pub(super) fn function_rest(
        &mut self,
        function: &mut Function,
        specs: &mut Specs,
        constraints: &mut Vec<Expr>,
    ) -> Option<usize> {
        self.scoped(|reader| {
            reader.locals.extend(function.params.iter().map(|param| (param.name, VALUE)));
            loop {
                reader.attributes(specs);
                match reader.peek() {
                    "->" => {
                        reader.at += 1;
                        function.returns = reader.type_name()?;
                    }
                    "requires" => {
                        reader.at += 1;
                        constraints.push(reader.closed_by(Closer::None, Self::requires_clause)?);
                    }
                    mark @ ("&" | "&&") => {
                        function.receiver = if mark == "&" { Receiver::Lvalue } else { Receiver::Rvalue };
                        reader.at += 1;
                    }
                    word @ ("const" | "volatile" | "noexcept" | "throw" | "mutable" | "constexpr" | "try"
                    | "__device__" | "__host__") => {
                        function.is_const |= word == "const";
                        function.is_volatile |= word == "volatile";
                        specs.is_mutable |= word == "mutable";
                        reader.skip_word_and_operand();
                    }
                    // `override`, `final`, or a macro from a missing header.
                    word if reader.is_name(0)
                        && (matches!(word, "override" | "final") || !word.contains(char::is_lowercase)) =>
                    {
                        specs.is_virtual |= matches!(word, "override" | "final");
                        reader.skip_word_and_operand()
                    }
                    _ => break,
                }
            }
            let head_end = reader.at;
            if reader.eat("=") {
                (function.defaulted, function.deleted) = (reader.peek() == "default", reader.peek() == "delete");
                reader.at += 1;
            } else if reader.eat(":") {
                while function.initializers.is_empty() || reader.eat(",") {
                    let member = reader.path(true)?;
                    let ExprKind::List(args) = reader.initializer()??.kind else { return None };
                    reader.eat("...");
                    function.initializers.push((member, args));
                }
            }
            if reader.peek() == "{" {
                function.body = Some(Box::new(reader.closed_by(Closer::None, Self::statement)?));
                reader.handlers();
            }
            Some(head_end)
        })
    }

    fn skip_word_and_operand(&mut self) {
        self.at += 1;
        if self.peek() == "(" {
            self.skip_group();
        }
    }
}
