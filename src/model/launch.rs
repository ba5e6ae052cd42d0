//! The ways to launch a kernel, brought into one form.

use super::survey::Survey;
use super::{Index, ItemId};
use crate::source::Span;
use crate::syntax::*;

/// One place where a kernel is launched. Its expressions are in the terms of the launcher.
#[derive(Clone)]
pub struct Launch {
    pub launcher: ItemId,
    pub kernel: ItemId,
    pub span: Span,
    /// The kernel as it is named there, with any template arguments.
    pub target: Option<Expr>,
    pub template_args: String,
    pub grid: Option<Expr>,
    pub block: Option<Expr>,
    pub shared_bytes: Option<Expr>,
    pub stream: Option<Expr>,
    pub args: Vec<Expr>,
    /// What must hold for it to happen, outermost first.
    pub conditions: Vec<String>,
}

impl Launch {
    /// How the launcher declares the variables that the grid and the block are made from, as `name = value`.
    pub fn definitions(&self, index: &Index) -> Vec<String> {
        let mut names: Vec<_> =
            [&self.grid, &self.block, &self.shared_bytes].into_iter().flatten().flat_map(Expr::names).collect();
        let (mut earlier, mut definitions) = (Vec::new(), Vec::new());
        let mut note = |stmt: &'_ Stmt| {
            let StmtKind::Decls(decls) = &stmt.kind else { return };
            let initialised = decls
                .iter()
                .filter(|decl| decl.span.start < self.span.start)
                .filter_map(|decl| Some((decl.bare(), decl.variable()?.init.as_ref()?)));
            earlier.extend(initialised.map(|(name, init)| (name, init.written(index.sources), init.names())));
        };
        index.decl(self.launcher).body().into_iter().for_each(|body| body.walk_stmts(&mut note));
        for (name, value, mentioned) in earlier.into_iter().rev() {
            if names.contains(&name) && definitions.len() < 6 {
                names.retain(|other| *other != name);
                names.extend(mentioned);
                definitions.insert(0, format!("{name} = {value}"));
            }
        }
        definitions
    }
}

/// The parts of a launch, before it is known which kernel it starts.
#[derive(Clone, Default)]
pub(super) struct Shape {
    pub target: Option<Expr>,
    /// Grid, block, shared bytes and stream.
    pub config: [Option<Expr>; 4],
    pub args: Vec<Expr>,
}

/// Where the kernel stands among the arguments of a runtime function that launches it.
pub fn kernel_position(function: &str) -> Option<usize> {
    match function.strip_prefix("cuda").or(function.strip_prefix("hip"))? {
        "LaunchKernel" | "LaunchCooperativeKernel" | "LaunchKernelGGL" => Some(0),
        "LaunchKernelEx" | "LaunchKernelExC" => Some(1),
        _ => None,
    }
}

impl Shape {
    /// Reads a launch with chevrons, or through the runtime, in `launcher`.
    pub fn of(expr: &Expr, launcher: &Decl) -> Self {
        if let ExprKind::Launch(kernel, config, args) = &expr.kind {
            return Self {
                target: Some((**kernel).clone()),
                config: [0, 1, 2, 3].map(|at| config.get(at).cloned()),
                args: args.clone(),
            };
        }
        let Some((name, args)) = expr.call_of() else { return Self::default() };
        let pick = |positions: [usize; 4]| positions.map(|at| args.get(at).cloned());
        let rest = |from: usize| args.get(from..).unwrap_or_default().to_vec();
        let listed = |at: usize| {
            args.get(at).and_then(|array| pointed_arguments(array, launcher, expr.span)).unwrap_or_default()
        };
        let fields = || args.first().map(|config| assigned_fields(config, launcher)).unwrap_or_default();
        let (config, kernel_args) = match name {
            _ if name.ends_with("GGL") => (pick([1, 2, 3, 4]), rest(5)),
            _ if name.ends_with("Ex") => (fields(), rest(2)),
            _ if name.ends_with("ExC") => (fields(), listed(2)),
            _ => (pick([1, 2, 4, 5]), listed(3)),
        };
        Self { target: kernel_position(name).and_then(|at| args.get(at)).cloned(), config, args: kernel_args }
    }

    /// This launch inside `wrapper`, in the terms of a call of that.
    pub fn through(&self, wrapper: &Decl, call_args: &[Expr]) -> Self {
        let position = |expr: &Expr| wrapper.params().iter().position(|param| Some(param.name) == expr.bare());
        let replaced = |expr: &Expr| expr.replaced(&|inner| call_args.get(position(inner)?).cloned());
        let spread = |arg: &Expr| match (&arg.kind, wrapper.params().iter().position(|param| param.pack)) {
            (ExprKind::Expand(_), Some(first)) => call_args.get(first..).unwrap_or_default().to_vec(),
            _ => vec![replaced(arg)],
        };
        Self {
            target: self.target.as_ref().map(replaced),
            config: self.config.each_ref().map(|part| part.as_ref().map(replaced)),
            args: self.args.iter().flat_map(spread).collect(),
        }
    }

    pub fn launch(
        self,
        index: &Index,
        (launcher, body): (ItemId, &Survey),
        kernel: ItemId,
        at: &Expr,
        template_args: &str,
    ) -> Launch {
        let [grid, block, shared_bytes, stream] = self.config;
        let conditions = body.conditions(at, index.sources);
        let target = self.target.map(|target| named_kernel(target.peeled(), body, index.decl(kernel)));
        Launch {
            launcher,
            kernel,
            span: at.span,
            target,
            template_args: template_args.into(),
            grid,
            block,
            shared_bytes,
            stream,
            args: self.args,
            conditions,
        }
    }
}

/// The kernel's own name with its template arguments, where it is launched through a variable.
fn named_kernel(target: &Expr, launcher: &Survey, kernel: &Decl) -> Expr {
    let is_kernel = target.path().is_some_and(|path| path.last.name == kernel.bare());
    launcher.first_mention(kernel.bare()).filter(|_| !is_kernel).unwrap_or(target).clone()
}

/// The `a` and `b` of `void* args[] = {&a, &b}`, or the `a` of `void* only = &a`.
fn pointed_arguments(array: &Expr, launcher: &Decl, before: Span) -> Option<Vec<Expr>> {
    let name = array.peeled().path()?.bare()?;
    let mut found = None;
    launcher.body()?.walk_stmts(&mut |stmt| {
        let StmtKind::Decls(decls) = &stmt.kind else { return };
        let declared = decls.iter().find(|decl| decl.bare() == name && decl.span.start <= before.start);
        let Some(variable) = declared.and_then(Decl::variable) else { return };
        let is_only = matches!(variable.ty.plain(), Type::Pointer(inner) if matches!(inner.plain(), Type::Void));
        match &variable.init {
            Some(Expr { kind: ExprKind::List(items), .. }) => {
                found = Some(items.iter().map(|item| item.peeled().clone()).collect());
            }
            Some(only) if is_only => found = Some(vec![only.peeled().clone()]),
            _ => {}
        }
    });
    found
}

/// The `value` of `config.field = value`, for the grid, the block, the shared bytes and the stream.
fn assigned_fields(config: &Expr, launcher: &Decl) -> [Option<Expr>; 4] {
    const FIELDS: [&str; 4] = ["gridDim", "blockDim", "dynamicSmemBytes", "stream"];
    let (object, mut found) = (config.peeled().to_string(), [None; 4]);
    launcher.body().into_iter().for_each(|body| {
        body.walk(&mut |expr| {
            if let ExprKind::Assign(None, target, value) = &expr.kind
                && let ExprKind::Member { base, name, .. } = &target.kind
                && let Some(at) = FIELDS.iter().position(|field| name.name == *field)
                && base.to_string() == object
            {
                found[at] = Some(&**value);
            }
        });
    });
    found.map(Option::<&Expr>::cloned)
}
