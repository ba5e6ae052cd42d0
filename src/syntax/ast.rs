//! cudoc's own small syntax tree.

use ustr::Ustr;

use super::{BinaryOp, Scalar};
use crate::preprocess::RegionId;
use crate::source::Span;

/// A name with its qualifiers and template arguments, as in `a::b<4>::c`.
#[derive(Debug, Clone, Default)]
pub struct Path {
    /// It starts with `::`.
    pub global: bool,
    pub qualifiers: Vec<Segment>,
    pub last: Segment,
}

#[derive(Debug, Clone)]
pub struct Segment {
    pub name: Ustr,
    pub args: Option<Vec<Argument>>,
    pub span: Span,
}

/// A `Ustr`'s own default takes a lock and a search.
impl Default for Segment {
    fn default() -> Self {
        Self { name: *super::NAMELESS, args: None, span: Span::default() }
    }
}

impl Path {
    pub fn plain(name: Ustr, span: Span) -> Self {
        Self { last: Segment { name, args: None, span }, ..Self::default() }
    }

    /// The name, if it has no qualifiers.
    pub fn bare(&self) -> Option<Ustr> {
        (!self.global && self.qualifiers.is_empty()).then_some(self.last.name)
    }

    pub fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.qualifiers.iter().chain([&self.last])
    }
}

/// A template argument, or the operand of `sizeof`. A lone name is read as a type, though it may prove to be a value.
#[derive(Debug, Clone)]
pub enum Argument {
    Type(Type),
    Value(Expr),
}

impl Argument {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Type(Type::Named(path)) | Self::Value(Expr { kind: ExprKind::Name(path), .. }) => Some(path),
            _ => None,
        }
    }
}

#[derive(Debug, Clone)]
pub enum Type {
    Void,
    Auto,
    /// `decltype(auto)`.
    OfAuto,
    Scalar(Scalar),
    Named(Box<Path>),
    Const(Box<Type>),
    Volatile(Box<Type>),
    Pointer(Box<Type>),
    Reference(Box<Type>),
    RvalueReference(Box<Type>),
    Array(Box<Type>, Option<Box<Expr>>),
    Function(Box<Type>, Vec<Param>),
    /// `decltype(…)`. Brackets around a name make it an expression like any other.
    Of {
        expr: Box<Expr>,
        is_bracketed: bool,
    },
    /// `T...` as a template argument or a base.
    Pack(Box<Type>),
}

impl Type {
    /// Without an outer `const`, `volatile` or reference.
    pub fn plain(&self) -> &Self {
        match self {
            Self::Const(inner) | Self::Volatile(inner) | Self::Reference(inner) | Self::RvalueReference(inner) => {
                inner.plain()
            }
            _ => self,
        }
    }

    pub fn is_const(&self) -> bool {
        match self {
            Self::Array(inner, _) | Self::Volatile(inner) => inner.is_const(),
            _ => matches!(self, Self::Const(_)),
        }
    }

    /// Whether it is written with `&` or `&&`. An alias may hide a reference too.
    pub fn is_reference(&self) -> bool {
        matches!(self, Self::Reference(_) | Self::RvalueReference(_))
    }

    /// Whether it has `auto` in it, and so follows from a value.
    pub fn is_deduced(&self) -> bool {
        matches!(self.plain(), Self::Auto | Self::OfAuto) || self.element().is_some_and(Self::is_deduced)
    }

    /// What a pointer or an array leads to.
    pub fn element(&self) -> Option<&Self> {
        match self.plain() {
            Self::Pointer(inner) | Self::Array(inner, _) => Some(inner),
            _ => None,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Decl {
    pub kind: DeclKind,
    /// Empty for what has no name.
    pub name: Path,
    pub span: Span,
    /// The part before the body.
    pub head: Span,
    /// The head as macros expanded it, where they wrote the name too.
    pub generated: Option<String>,
    pub region: RegionId,
    /// One list for each `template <…>`, outermost first.
    pub templates: Vec<Vec<TemplateParam>>,
    /// All that its `requires` clauses and constrained parameters ask for.
    pub constraints: Vec<Expr>,
    pub specs: Specs,
}

#[derive(Debug, Clone)]
pub enum DeclKind {
    /// Also `extern "C" { … }`, which is inline and has no name.
    Namespace {
        inline: bool,
        members: Vec<Decl>,
    },
    Function(Function),
    Record(Record),
    Enum {
        base: Option<Type>,
        scoped: bool,
    },
    /// It follows its enum and the enumerators before it, in the same list.
    Enumerator(Option<Expr>),
    Alias(Type),
    Variable(Variable),
    Concept(Expr),
    /// A `static_assert` in a function.
    Assertion(Expr),
    /// `using a::b;`
    Using,
    UsingNamespace,
    NamespaceAlias(Path),
}

impl Decl {
    pub fn bare(&self) -> Ustr {
        self.name.last.name
    }

    /// The parameters of the innermost `template <…>`.
    pub fn template(&self) -> &[TemplateParam] {
        self.templates.last().map_or(&[], Vec::as_slice)
    }

    /// Puts a `template <…>` before it. The parameters that `auto` stands for join those of the function's own list.
    pub(super) fn add_template(&mut self, params: Vec<TemplateParam>, constraints: Vec<Expr>) {
        let is_classes = self.name.qualifiers.iter().any(|class| class.args.is_some());
        match &mut self.templates[..] {
            [only] if !is_classes && only.first().is_some_and(|first| first.name.starts_with(INVENTED)) => {
                only.splice(..0, params);
            }
            _ => {
                self.templates.reserve_exact(1);
                self.templates.insert(0, params);
            }
        }
        self.constraints.splice(..0, constraints);
    }

    /// It starts with `template <>`.
    pub fn is_specialisation(&self) -> bool {
        self.templates.last().is_some_and(Vec::is_empty)
    }

    pub fn function(&self) -> Option<&Function> {
        if let DeclKind::Function(function) = &self.kind { Some(function) } else { None }
    }

    pub fn record(&self) -> Option<&Record> {
        if let DeclKind::Record(record) = &self.kind { Some(record) } else { None }
    }

    pub fn variable(&self) -> Option<&Variable> {
        if let DeclKind::Variable(variable) = &self.kind { Some(variable) } else { None }
    }

    pub fn params(&self) -> &[Param] {
        self.function().map_or(&[], |function| &function.params)
    }

    pub fn body(&self) -> Option<&Stmt> {
        self.function()?.body.as_deref()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Specs {
    pub global: bool,
    pub device: bool,
    pub host: bool,
    pub shared: bool,
    pub constant: bool,
    pub is_static: bool,
    pub is_extern: bool,
    pub inline: bool,
    pub constexpr: bool,
    pub is_virtual: bool,
    pub friend: bool,
    pub typedef: bool,
    pub explicit: bool,
    pub is_mutable: bool,
    /// It is an explicit instantiation of a function template, and declares nothing new.
    pub is_instantiation: bool,
    /// It is a private or protected member.
    pub is_hidden: bool,
    pub packed: bool,
    /// `[[no_unique_address]]`.
    pub may_overlap: bool,
    /// `[[noreturn]]`, in any spelling.
    pub no_return: bool,
    /// The operand of each `alignas` and the like.
    pub align: Vec<Argument>,
    /// The same for the `typedef` that names a record.
    pub typedef_align: Vec<Argument>,
    pub launch_bounds: Vec<Expr>,
    pub cluster_dims: Vec<Expr>,
}

#[derive(Debug, Clone)]
pub struct TemplateParam {
    pub name: Ustr,
    /// `None` for a type or a template.
    pub ty: Option<Type>,
    pub default: Option<Argument>,
    pub pack: bool,
}

/// How the name starts of the template parameter that an `auto` parameter stands for. No source can spell it.
pub const INVENTED: &str = "auto:";

#[derive(Debug, Clone)]
pub struct Param {
    pub name: Ustr,
    pub ty: Type,
    pub default: Option<Expr>,
    pub pack: bool,
    pub span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    Constructor,
    Destructor,
    Conversion,
}

/// The objects that a method may be called on: any, or as a `&` or `&&` after its parameters says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receiver {
    Any,
    Lvalue,
    Rvalue,
}

#[derive(Debug, Clone)]
pub struct Function {
    pub role: Role,
    pub returns: Type,
    pub params: Vec<Param>,
    /// It ends in C's `...`.
    pub variadic: bool,
    pub is_const: bool,
    pub is_volatile: bool,
    pub receiver: Receiver,
    /// `= default`.
    pub defaulted: bool,
    /// `= delete`.
    pub deleted: bool,
    pub initializers: Vec<(Path, Vec<Expr>)>,
    pub body: Option<Box<Stmt>>,
}

impl Function {
    /// A function as far as the end of its parameters.
    pub fn new(role: Role, returns: Type, params: Vec<Param>, variadic: bool) -> Self {
        Self {
            role,
            returns,
            params,
            variadic,
            is_const: false,
            is_volatile: false,
            receiver: Receiver::Any,
            defaulted: false,
            deleted: false,
            initializers: Vec::new(),
            body: None,
        }
    }

    /// Whether it can be called with this many arguments, going by this declaration's defaults.
    pub fn takes(&self, count: usize) -> bool {
        let needed = self.params.iter().filter(|param| param.default.is_none() && !param.pack).count();
        count >= needed && (count <= self.params.len() || self.variadic || self.params.iter().any(|param| param.pack))
    }
}

#[derive(Debug, Clone)]
pub struct Record {
    pub keyword: &'static str,
    pub bases: Vec<Type>,
    pub has_virtual_base: bool,
    /// Its `static_assert`s.
    pub assertions: Vec<Expr>,
    /// The most that a member is aligned to, under `#pragma pack`.
    pub packing: Option<u32>,
    /// `None` where it is only declared.
    pub members: Option<Vec<Decl>>,
}

#[derive(Debug, Clone)]
pub struct Variable {
    pub ty: Type,
    /// `T x(a, b)` has a list too.
    pub init: Option<Expr>,
    pub bits: Option<Box<Expr>>,
    /// The names of `auto [a, b]`.
    pub bindings: Vec<Ustr>,
}

#[derive(Debug, Clone)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum StmtKind {
    Block(Vec<Stmt>),
    Decls(Vec<Decl>),
    Expr(Expr),
    If {
        constexpr: bool,
        test: Expr,
        then: Box<Stmt>,
        otherwise: Option<Box<Stmt>>,
    },
    /// `for`, `while` and `do`. What a `for` declares stands before it, in a block of their own.
    Loop {
        test: Option<Expr>,
        step: Option<Expr>,
        body: Box<Stmt>,
        test_first: bool,
    },
    Each {
        variable: Box<Decl>,
        range: Expr,
        body: Box<Stmt>,
    },
    Switch(Expr, Box<Stmt>),
    /// `None` is `default`.
    Case(Option<Expr>),
    Break,
    Continue,
    Return(Option<Expr>),
    Goto(Ustr),
    Label(Ustr),
    /// Operands carry their constraints; outputs come first.
    Asm {
        text: String,
        operands: Vec<(Ustr, Expr)>,
    },
    /// An `#if` branch that was not taken.
    Aside(RegionId, Vec<Stmt>),
    /// What could not be read, and the names in it.
    Unread(Vec<Ustr>),
}

#[derive(Debug, Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// The span's text is not this expression, because it is only a part of what a macro produced.
    pub in_macro: bool,
    pub(super) height: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnaryOp {
    Plus,
    Negate,
    Not,
    Complement,
    Deref,
    Address,
    Step { up: bool, after: bool },
}

#[derive(Debug, Clone)]
pub enum ExprKind {
    Int(u64, Scalar),
    Float(f64, Scalar),
    /// One literal, or several side by side, as written.
    String(Ustr),
    Null,
    This,
    Name(Box<Path>),
    /// An object-like macro, and the operand that it stands for.
    Macro(Ustr, Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Assign(Option<BinaryOp>, Box<Expr>, Box<Expr>),
    Choice(Box<[Expr; 3]>),
    Call(Box<Expr>, Vec<Expr>),
    /// The kernel, what stands between the chevrons, and the arguments.
    Launch(Box<Expr>, Vec<Expr>, Vec<Expr>),
    Index(Box<Expr>, Box<Expr>),
    Member {
        base: Box<Expr>,
        arrow: bool,
        name: Box<Segment>,
    },
    /// Any cast, and `T{…}`, whose operand is a list.
    Cast(Box<Type>, Box<Expr>),
    List(Vec<Expr>),
    /// `.name = value` in a list.
    Designated(Ustr, Box<Expr>),
    SizeOf(Box<Argument>),
    AlignOf(Box<Argument>),
    PackSize(Ustr),
    /// `pattern...`
    Expand(Box<Expr>),
    /// A fold expression, with what stands before and after its `...`.
    Fold(BinaryOp, Box<[Option<Expr>; 2]>),
    /// `requires (parameters) { … }`
    Requires(Vec<Param>, Vec<Requirement>),
    Lambda(Box<Lambda>),
    New(Box<Type>, Vec<Expr>),
    /// `delete`, `throw` and the like.
    Keyword(Ustr, Vec<Expr>),
    /// GNU's `({ … })`.
    Block(Box<Stmt>),
}

#[derive(Debug, Clone)]
pub enum Requirement {
    /// The expression or the type can be written.
    Valid(Argument),
    /// The constant is true.
    Holds(Expr),
}

#[derive(Debug, Clone)]
pub struct Lambda {
    /// What is captured unless `captures` says otherwise.
    pub by_reference: bool,
    /// The name, whether it is by reference, and any initialiser.
    pub captures: Vec<(Ustr, bool, Option<Expr>)>,
    /// Its `operator()`, under the name `lambda`.
    pub call: Decl,
}

impl Expr {
    pub fn path(&self) -> Option<&Path> {
        if let ExprKind::Name(path) = &self.kind { Some(path) } else { None }
    }

    /// Its name, if it is one without qualifiers.
    pub fn bare(&self) -> Option<Ustr> {
        self.path()?.bare()
    }

    /// Without casts, `&` and `*`: what a kernel's name hides behind when it is passed on.
    pub fn peeled(&self) -> &Self {
        match &self.kind {
            ExprKind::Cast(_, inner) | ExprKind::Macro(_, inner) => inner.peeled(),
            ExprKind::Unary(UnaryOp::Address | UnaryOp::Deref, inner) => inner.peeled(),
            _ => self,
        }
    }

    /// The bare name that it calls, and the arguments.
    pub fn call_of(&self) -> Option<(&'static str, &[Self])> {
        let ExprKind::Call(callee, args) = &self.kind else { return None };
        Some((callee.path()?.last.name.as_str(), args))
    }
}
