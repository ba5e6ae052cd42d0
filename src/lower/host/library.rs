//! Launches, and calls of the runtime and of libraries.

use super::call::addressed;
use super::{WORD, act, text, text_of, unknown_type};
use crate::lower::{Binding, Bound, Env, Lowerer, Ty, Typed};
use crate::machine::action::{Action, Operand};
use crate::machine::ir::{Ir, OriginId};
use crate::machine::runtime::{Api, Category, Role, Work};
use crate::model::{ItemId, Library};
use crate::source::{FileId, Span};
use crate::syntax::*;

pub(super) const MOST_FIELDS: usize = 256;

/// The functions and methods of the standard library, PyTorch and the toolkit whose result leads into their first operand.
const VIEWS: &str = "data data_ptr mutable_data_ptr const_data_ptr get begin end cbegin cend rbegin rend contiguous view \
    reshape flatten value packed_accessor packed_accessor32 packed_accessor64 raw_pointer_cast device_pointer_cast \
    make_cudaPitchedPtr ref cref Current Alternate";
/// The methods of the standard containers whose result is another element after each push or pop.
pub(super) const ENDS: [&str; 3] = ["back", "front", "top"];
/// The functions of Thrust that make an iterator over their operands, and those that make one over no memory.
const BUNDLING: &str =
    "make_tuple make_zip_iterator make_permutation_iterator make_transform_iterator make_reverse_iterator";
const GENERATING: &str = "make_counting_iterator make_constant_iterator make_discard_iterator";
/// The classes that stand for a pointer.
const ITERATORS: &str = "device_ptr zip_iterator permutation_iterator transform_iterator";
/// The classes of the standard library and Thrust that own their elements, so that a copy is another buffer.
const CONTAINERS: [&str; 5] = ["device_vector", "universal_vector", "host_vector", "vector", "array"];
pub(super) const ON_DEVICE: [&str; 2] = ["device_vector", "universal_vector"];
/// How the names end of the calls whose failure is an answer, on which a program may choose its way.
const PROBES: [&str; 2] = ["Query", "FuncSetAttribute"];

pub(super) fn is_view(name: &str) -> bool {
    is_among(VIEWS, name)
}

/// Whether a class runs the code that it is constructed with.
pub(super) fn is_thread(class: &str) -> bool {
    matches!(class.rsplit("::").next(), Some("thread" | "jthread"))
}

fn is_among(words: &str, name: &str) -> bool {
    words.as_bytes().split(|&byte| byte == b' ').any(|word| word == name.as_bytes())
}

/// Whether a name is the status of a library's call that went well. A run takes every such call to go well.
pub(super) fn is_success(name: &str) -> bool {
    matches!(name, "cudaSuccess" | "hipSuccess" | "ncclSuccess" | "EXIT_SUCCESS")
        || name.ends_with("_SUCCESS") && ["CU", "NV", "NPP"].iter().any(|library| name.starts_with(library))
}

/// The class of a container, without its namespace and arguments.
pub(super) fn container(ty: &Ty) -> Option<&'static str> {
    let Ty::Opaque(name) = ty.plain() else { return None };
    let class = name.split('<').next()?.rsplit("::").next()?;
    CONTAINERS.into_iter().find(|known| *known == class)
}

fn is_on_device(ty: &Ty) -> bool {
    container(ty).is_some_and(|class| ON_DEVICE.contains(&class))
}

/// Whether a type is CUB's pair of buffers, between which a sort goes back and forth.
pub(super) fn is_double_buffer(ty: &Ty) -> bool {
    matches!(ty.plain(), Ty::Opaque(name) if name.split('<').next().is_some_and(|class| class.ends_with("DoubleBuffer")))
}

fn category(typed: &Typed) -> Category {
    match typed.decayed().plain() {
        _ if typed.category == crate::lower::Category::Untyped => Category::Unknown,
        ty if is_double_buffer(ty) => Category::DoubleBuffer,
        Ty::Pointer(_) => Category::Pointer,
        Ty::Record(_) => Category::Object,
        ty if ty.number().is_some() => Category::Number,
        _ => Category::Unknown,
    }
}

/// An argument of a launch or of a library's call.
struct Given<'a> {
    written: &'a Expr,
    env: Env<'a>,
    typed: Typed,
}

/// Where one of Thrust's algorithms is told to run.
struct Policy<'a> {
    is_on_host: bool,
    stream: Option<&'a Expr>,
}

impl<'a> Policy<'a> {
    /// The policy that an argument spells out.
    fn of(argument: &'a Expr) -> Option<Self> {
        let (mut is_on_host, mut stream) = (None, None);
        argument.walk(&mut |inner| match &inner.kind {
            ExprKind::Name(path) if !path.qualifiers.is_empty() => {
                let is_cpu = path.qualifiers.iter().any(|system| matches!(&*system.name, "cpp" | "omp" | "tbb"));
                is_on_host = is_on_host.or(match path.last.name.as_str() {
                    "host" | "seq" => Some(true),
                    "device" | "par" | "par_nosync" => Some(is_cpu),
                    _ => None,
                });
            }
            ExprKind::Call(callee, on) if matches!(&callee.kind, ExprKind::Member { name, .. } if name.name == "on") => {
                stream = on.first();
            }
            _ => {}
        });
        Some(Self { is_on_host: is_on_host?, stream })
    }
}

/// Whether Thrust takes a range to lie on the host: it is a plain pointer, or comes from one of the host's containers.
fn is_hosts_range(range: &Given) -> bool {
    let is_hosts = |name: ustr::Ustr| match range.env.local(name) {
        Some(Binding::Local { ty, .. } | Binding::Place(_, ty)) => !is_on_device(ty) && container(ty).is_some(),
        _ => false,
    };
    category(&range.typed) == Category::Pointer || range.written.names().into_iter().any(is_hosts)
}

fn library_of(path: &Path) -> Option<Library> {
    match path.qualifiers.iter().find_map(|namespace| Library::of(&namespace.name)) {
        Some(Library::Cub) => path.qualifiers.last()?.name.starts_with("Device").then_some(Library::Cub),
        Some(library) => Some(library),
        None => Library::of(&path.last.name)
            .filter(|it| matches!(it, Library::Runtime | Library::Driver | Library::Named(_))),
    }
}

impl<'a> Lowerer<'a> {
    /// The kernels that a launch's target may be, as declared, and their template arguments.
    pub fn kernels_behind(&self, handle: i64) -> Option<(Vec<ItemId>, String)> {
        let (found, bounds) = self.handles.get(usize::try_from(handle - 1).ok()?)?;
        let defined =
            |entity: &crate::lower::Entity| Some(self.model.index.definitions(entity.item?, entity.env.context.unit));
        let arguments = joined(bounds.iter().map(|bound| self.describe_bound(bound)));
        Some((found.iter().filter_map(defined).flatten().collect(), arguments))
    }

    /// The template arguments that a launch's target is given, with a value for each that is a number.
    pub fn template_values(&self, handle: i64) -> Option<Vec<Option<i64>>> {
        let (_, bounds) = self.handles.get(usize::try_from(handle - 1).ok()?)?;
        Some(bounds.iter().map(|bound| if let Bound::Value(value, _) = bound { Some(*value) } else { None }).collect())
    }

    /// Of one of Thrust's iterators, a pipeline needs only where it leads, and a value of an unknown type keeps that.
    pub(in crate::lower) fn iterator_on_host(&self, class: &Decl) -> Option<Ty> {
        let is_iterator = self.host.is_some()
            && self.route().is_none()
            && class.span.file == FileId::PRELUDE
            && is_among(ITERATORS, &class.bare());
        is_iterator.then(|| Ty::Opaque(class.bare()))
    }

    pub(super) fn chevrons(
        &mut self,
        expr: &'a Expr,
        kernel: &'a Expr,
        config: &'a [Expr],
        args: &'a [Expr],
        env: &Env<'a>,
    ) -> Typed {
        let mut given: Vec<_> =
            [Some(kernel), config.get(1), config.get(3)].map(|part| part.map(|it| self.given(it, env.clone()))).into();
        given.extend(self.all_given(args, env).into_iter().map(Some));
        Typed::value(self.work(text(kernel), Api::CHEVRONS, given, None, expr), Ty::Void)
    }

    fn given(&mut self, written: &'a Expr, env: Env<'a>) -> Given<'a> {
        Given { written, typed: self.operand(written, &env), env }
    }

    fn all_given(&mut self, args: &'a [Expr], env: &Env<'a>) -> Vec<Given<'a>> {
        Self::expanded(args, env).into_iter().map(|(arg, env)| self.given(arg, env)).collect()
    }

    pub(super) fn library_call(
        &mut self,
        expr: &'a Expr,
        path: &'a Path,
        args: &'a [Expr],
        env: &Env<'a>,
    ) -> Option<Typed> {
        let (library, name, origin) = (library_of(path)?, path.last.name, self.origin(expr));
        // A launch's numbers need no library's work, and a functor's need the real iterators.
        let known = Api::named(library, &name);
        let api = known.filter(|_| self.route().is_none());
        if library == Library::Thrust && self.route().is_some() {
            return None;
        }
        if library == Library::Thrust && (is_among(BUNDLING, &name) || is_among(GENERATING, &name)) {
            let ranges = if is_among(BUNDLING, &name) { args } else { &[] };
            let values = ranges.iter().map(|arg| self.operand_value(arg, env).ir).collect();
            return Some(Typed::value(act(Action::Bundle(text(expr)), values, origin), unknown_type()));
        }
        if known.is_none() && !is_view(&name) && self.lookup(path, env).is_ok_and(|found| found.is_some()) {
            return None;
        }
        if library == Library::Thrust && api.is_none() {
            let values = args.iter().map(|arg| self.operand_value(arg, env).ir).collect();
            return Some(Typed::value(act(Action::Alias, values, origin), unknown_type()));
        }
        let policy = args.first().filter(|_| library == Library::Thrust).and_then(|first| self.policy(first, env));
        let given = self.all_given(&args[usize::from(policy.is_some())..], env);
        let categories: Vec<Category> = given.iter().map(|arg| category(&arg.typed)).collect();
        let class = path.qualifiers.last().map_or("", |class| class.name.as_str());
        // With no policy, Thrust goes by the iterators.
        let stays_on_host = |api: &Api| {
            let mut ranges = given.iter().enumerate().filter(|(at, _)| api.role(*at).is_range());
            let by_ranges = library == Library::Thrust && ranges.all(|(_, range)| is_hosts_range(range));
            policy.as_ref().map_or(by_ranges, |policy| policy.is_on_host)
        };
        let uploaded = match &given[..] {
            [to, from, ..] => self.upload(&name, [&to.typed, &from.typed], expr.span),
            _ => None,
        };
        let call = match Api::called(library, class, &name, &categories).filter(|api| !stays_on_host(api)) {
            _ if let Some(uploaded) = uploaded => uploaded,
            Some(api) => {
                let shown = if path.qualifiers.is_empty() { name } else { text(&joined_path(path)) };
                let stream = policy.and_then(|policy| policy.stream).map(|stream| self.given(stream, env.clone()));
                self.work(shown, api, given.into_iter().map(Some).collect(), stream, expr)
            }
            None => {
                // What sets an attribute only reads it; anything else may hand back a result through any pointer.
                let mut lower = |Given { written, typed, .. }| {
                    if name.contains("Set") { typed.ir } else { self.received(typed, written) }
                };
                let mut code: Vec<Ir> = given.into_iter().map(&mut lower).collect();
                code.extend(self.runtime_result(&name, args, env));
                Ir::Sequence(code)
            }
        };
        let succeeds = library != Library::Thrust && !PROBES.iter().any(|probe| name.ends_with(probe));
        Some(match succeeds {
            true => Typed::value(Ir::Sequence(vec![call, Ir::Const(0)]), Ty::Scalar(Scalar::I32)),
            false => Typed::value(Ir::Sequence(vec![call, Ir::Undefined]), unknown_type()),
        })
    }

    /// An argument through which a library may hand back a new pointer or handle, or other results.
    fn received(&mut self, typed: Typed, arg: &'a Expr) -> Ir {
        // The driver's pointers, and the runtime's textures, are 64-bit numbers.
        let is_handle = |inner: &Ty| {
            matches!(inner.plain(), Ty::Pointer(_) | Ty::Opaque(_)) || inner.plain().number() == Some(Scalar::U64)
        };
        let is_address = addressed(arg).is_some();
        let is_new = matches!(&typed.ty, Ty::Pointer(inner) if matches!(inner.plain(), Ty::Pointer(_)) || is_address && is_handle(inner));
        self.changed(typed, Some(arg).filter(|_| is_new), false)
    }

    /// The policy that an argument is, which may be kept in one of the function's variables.
    fn policy(&self, argument: &'a Expr, env: &Env<'a>) -> Option<Policy<'a>> {
        Policy::of(argument).or_else(|| Policy::of(self.initialiser(argument, env)?))
    }

    /// What the local variable that an expression names was declared with.
    fn initialiser(&self, variable: &Expr, env: &Env<'a>) -> Option<&'a Expr> {
        let name = variable.peeled().path()?.bare().filter(|&name| env.local(name).is_some())?;
        let function = self.host.as_ref()?.program.function_around(variable.span)?;
        self.model.decl(function).variable_before(name, variable.span)?.1
    }

    /// The `a` and `b` of an array that was declared as `{&a, &b}`.
    fn pointees(&mut self, array: &'a Expr, env: &Env<'a>) -> Vec<Operand> {
        let Some(ExprKind::List(items)) = self.initialiser(array, env).map(|list| &list.kind) else {
            return Vec::new();
        };
        let described = |argument: &'a Expr| {
            let typed = self.operand(argument, env);
            self.described(Role::Argument, &typed, argument, argument.span)
        };
        items.iter().map_while(addressed).map(described).collect()
    }

    /// `given` has the arguments in the order of the signature; one that is left out is null.
    fn work(
        &mut self,
        name: ustr::Ustr,
        api: Api,
        given: Vec<Option<Given<'a>>>,
        stream: Option<Given<'a>>,
        expr: &'a Expr,
    ) -> Ir {
        let (mut operands, mut values) = (Vec::new(), Vec::new());
        let roles = given.into_iter().enumerate().map(|(position, arg)| (api.role(position), arg));
        for (role, arg) in roles.chain(stream.map(|stream| (Role::Stream, Some(stream)))) {
            let Some(Given { written: arg, env, typed }) = arg else {
                operands.push(Operand { role, ..Operand::default() });
                values.push(Ir::Const(0));
                continue;
            };
            let pointees = if role == Role::Parameters { self.pointees(arg, &env) } else { Vec::new() };
            operands.push(Operand { pointees, ..self.described(role, &typed, arg, arg.span) });
            values.push(match role {
                Role::Block => self.block_size(typed, arg.span, &env),
                Role::NewSubject => self.changed(typed, Some(arg), false),
                // A variable on the device stands for its own address.
                _ if matches!(typed.ir, Ir::Array(_)) && api.work != Work::Launch => typed.ir,
                _ if role.changes_pointee() => self.changed(typed, None, false),
                _ => self.loaded(typed).ir,
            });
        }
        act(Action::Call { name, work: api.work, operands }, values, self.origin(expr))
    }

    fn described(&mut self, role: Role, typed: &Typed, arg: &Expr, span: Span) -> Operand {
        let record = match typed.decayed() {
            Ty::Pointer(inner) if role == Role::Description => inner.plain().clone(),
            ty => ty.plain().clone(),
        };
        // An unknown type may be anything, but a name in no scope is most often an enumerator.
        let is_pointer =
            matches!(record, Ty::Pointer(_) | Ty::Null) || matches!(record, Ty::Opaque(_)) && role != Role::Unknown;
        let is_integer = record.number().is_some_and(|scalar| !scalar.is_float());
        // A launch may have dozens of arguments, and no step is called after one.
        let text = if matches!(role, Role::Argument | Role::Other | Role::Value) { *NAMELESS } else { text_of(arg) };
        let mut operand = Operand { role, is_pointer, is_integer, text, ..Operand::default() };
        if matches!(record, Ty::Record(_)) {
            operand.size = self.measure(&record, span).map_or(WORD, |measure| measure.0);
            let leaves = self.leaves(&record, "*", MOST_FIELDS, span).into_iter();
            let pointers = leaves.filter(|leaf| matches!(leaf.2, Ty::Pointer(_) | Ty::Opaque(_) | Ty::Function));
            operand.fields = pointers.map(|(name, offset, _)| (name[1..].into(), offset)).collect();
        }
        operand
    }

    fn block_size(&mut self, typed: Typed, span: Span, env: &Env<'a>) -> Ir {
        let unknown = Ir::Sequence(vec![typed.ir.clone(), Ir::Undefined]);
        self.builtin_type("dim3", env, span).and_then(|ty| self.convert(typed, &ty, span)).unwrap_or(unknown)
    }

    /// `a = b` where `a` is a container, which keeps its own buffer.
    pub(super) fn container_assignment(
        &mut self,
        expr: &'a Expr,
        target: &'a Expr,
        value: &'a Expr,
        env: &Env<'a>,
    ) -> Option<Typed> {
        let (Binding::Local { ty, .. } | Binding::Place(_, ty)) = env.local(target.path()?.bare()?)? else {
            return None;
        };
        container(ty).filter(|_| self.route().is_none())?;
        let (target, value, origin) =
            (self.receiver_of(target, env), self.operand_value(value, env), self.origin(expr));
        Some(Typed::value(self.container_copy(target, value, origin), Ty::Void))
    }

    /// Fills a container from a value, which is a copy if that is a container too and either is on the device.
    pub(super) fn container_copy(&mut self, target: Typed, value: Typed, origin: OriginId) -> Ir {
        let is_copy = container(&value.ty).is_some() && (is_on_device(&target.ty) || is_on_device(&value.ty));
        let values = vec![target.ir, value.ir];
        if !is_copy {
            return Ir::Sequence(values);
        }
        let operands = [Role::Write, Role::Read].map(|role| Operand { role, is_pointer: true, ..Operand::default() });
        act(Action::Call { name: "thrust::copy".into(), work: Work::Copy, operands: operands.into() }, values, origin)
    }
}

/// A path without its template arguments.
fn joined_path(path: &Path) -> String {
    path.segments().map(|segment| segment.name.as_str()).collect::<Vec<_>>().join("::")
}
