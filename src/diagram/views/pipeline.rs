//! The launches and copies of a host function, in order, with the buffers that each reads and writes.

use std::collections::BTreeMap;

use crate::diagram::font;
use crate::diagram::graph::{draw_node, paints};
use crate::diagram::scene::{Paint, Rect, Scene, Shape, Stroke};
use crate::kernel::{Analysis, counted, listed};
use crate::model::{Call, ItemId, Library, Model, Side};
use crate::syntax::*;

const MOST_ROWS: usize = 24;
const DEEPEST: usize = 4;
const ROW: f32 = 29.0;

/// For each kernel that has been analysed: whether each array is read, and whether it is written.
#[derive(Default, Clone)]
pub struct Effects(BTreeMap<ItemId, Vec<(String, bool, bool)>>);

impl Effects {
    /// Analyses the kernels that a function reaches.
    pub fn of_reached<'a>(model: &'a Model<'a>, config: &crate::config::Config, function: ItemId) -> Self {
        use rayon::prelude::*;
        let kernels = model.reached_from(function).into_par_iter().filter(|&id| model.side(id) == Some(Side::Kernel));
        kernels
            .map(|id| Self::of(&crate::kernel::analyse(model, config, id, false, &mut Vec::new())))
            .collect::<Vec<_>>()
            .into_iter()
            .collect()
    }

    /// What is only partly understood, or never reached, is left to the parameters' types.
    pub fn of(analysis: &Analysis) -> Self {
        let real = analysis.real.as_ref().ok().filter(|_| analysis.reasons().is_empty());
        let arrays = real
            .into_iter()
            .flat_map(|real| real.example.trace.arrays.iter().zip(&real.facts.arrays))
            .filter(|(_, facts)| !facts.ops.is_empty());
        Self(
            [(
                analysis.kernel,
                arrays
                    .map(|(array, facts)| {
                        (
                            array.name.clone(),
                            facts.ops.iter().any(|&op| op != crate::kernel::Op::Write),
                            facts.is_written(),
                        )
                    })
                    .collect(),
            )]
            .into(),
        )
    }
}

impl FromIterator<Effects> for Effects {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        Self(all.into_iter().flat_map(|one| one.0).collect())
    }
}

/// What is done with a buffer.
#[derive(Clone, Copy, PartialEq)]
struct Use {
    reads: bool,
    writes: bool,
    /// It may be written too, by code that is not followed.
    is_guess: bool,
}

const READ: Use = Use { reads: true, writes: false, is_guess: false };
const WRITE: Use = Use { reads: false, writes: true, is_guess: false };

struct Stage<'a> {
    name: String,
    function: Option<ItemId>,
    /// The kernels behind a host function.
    kernels: Vec<ItemId>,
    buffers: Vec<(&'a Expr, Use)>,
    /// The loops and conditions around it, outermost first, each with its place so that twins stay apart.
    within: Vec<(u32, String)>,
}

struct Reader<'r, 'a> {
    model: &'a Model<'a>,
    effects: &'r Effects,
    /// For each host function: what it does to each parameter.
    known: BTreeMap<ItemId, Vec<Use>>,
    /// For each function that is being read, outermost first: its calls that start work on the GPU.
    open: Vec<Vec<&'a Call<'a>>>,
}

/// Whether a library's function computes on the GPU, rather than prepares for that.
fn is_library_work(name: &str) -> bool {
    let computes = |name: String| {
        ["gemm", "matmul", "exec", "reduce", "forward", "backward"].iter().any(|work| name.contains(work))
    };
    matches!(Library::of(name), Some(Library::Named(_)))
        && computes(name.to_lowercase())
        && !["Desc", "Pref", "Algo"].iter().any(|word| name.contains(word))
}

/// The variable or field that a pointer expression starts from.
fn buffer(expr: &Expr) -> &Expr {
    match &expr.peeled().kind {
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, base, _) => buffer(base),
        ExprKind::Index(base, _) if !std::ptr::eq(expr, expr.peeled()) => buffer(base),
        _ => expr.peeled(),
    }
}

impl<'a> Reader<'_, 'a> {
    fn stages(&mut self, function: ItemId) -> Vec<Stage<'a>> {
        let (model, mut stages) = (self.model, Vec::new());
        let starts_work = |call: &&Call| {
            let callee = model.function(call.to);
            callee.leads_to_kernel || callee.leaves.iter().any(|leaf| is_library_work(leaf.1))
        };
        self.open.push(model.calls_from(function).into_iter().filter(starts_work).collect());
        model.decl(function).body().into_iter().for_each(|body| self.statement(body, &mut Vec::new(), &mut stages));
        self.open.pop();
        stages
    }

    /// Of a callee, only its buffers matter.
    fn is_drawn(&self) -> bool {
        self.open.len() == 1
    }

    fn statement(&mut self, stmt: &'a Stmt, within: &mut Vec<(u32, String)>, stages: &mut Vec<Stage<'a>>) {
        let (written, outer) = (|expr: &Expr| expr.written(self.model.sources), within.len());
        let label = |inner: &Stmt| match &stmt.kind {
            _ if !self.is_drawn() => None,
            StmtKind::If { test, then, .. } if std::ptr::eq(&**then, inner) => Some(format!("if {}", written(test))),
            StmtKind::If { .. } if !matches!(inner.kind, StmtKind::If { .. }) => Some("else".into()),
            StmtKind::Loop { test: Some(test), .. } if !matches!(test.kind, ExprKind::Int(0, _)) => {
                Some(format!("repeat while {}", written(test)))
            }
            StmtKind::Loop { test: None, .. } => Some("repeat".into()),
            StmtKind::Each { range, .. } => Some(format!("for each in {}", written(range))),
            _ => None,
        };
        let mut parts = Vec::new();
        stmt.for_parts(&mut |part| parts.push(part));
        let labels: Vec<Option<String>> =
            parts.iter().map(|part| if let Part::Stmt(inner) = part { label(inner) } else { None }).collect();
        for (part, label) in parts.into_iter().zip(labels).filter(|_| !matches!(stmt.kind, StmtKind::Aside(..))) {
            let mut exprs = Vec::new();
            match part {
                Part::Stmt(Stmt { kind: StmtKind::Case(value), span }) => {
                    within.truncate(outer);
                    within.push((
                        span.start,
                        value
                            .as_ref()
                            .map_or("default".into(), |value| format!("case {}", value.written(self.model.sources))),
                    ));
                }
                Part::Stmt(inner) => {
                    let before = within.len();
                    within.extend(label.map(|label| (inner.span.start, label)));
                    self.statement(inner, within, stages);
                    within.truncate(before);
                }
                Part::Expr(expr) => expr.walk(&mut |expr| exprs.push(expr)),
                Part::Decl(decl) => decl
                    .variable()
                    .and_then(|variable| variable.init.as_ref())
                    .into_iter()
                    .for_each(|init| init.walk(&mut |expr| exprs.push(expr))),
            }
            for expr in exprs.into_iter().filter(|expr| matches!(expr.kind, ExprKind::Call(..) | ExprKind::Launch(..)))
            {
                stages.extend(self.stage(expr).map(|stage| Stage { within: within.clone(), ..stage }));
            }
        }
        within.truncate(outer);
    }

    fn stage(&mut self, expr: &'a Expr) -> Option<Stage<'a>> {
        let model = self.model;
        let starters = self.open.last()?;
        let calls = starters.iter().copied().filter(|call| call.expr.is_some_and(|own| std::ptr::eq(own, expr)));
        let stage = |name: String, function, buffers| Stage {
            name,
            function,
            kernels: Vec::new(),
            buffers,
            within: Vec::new(),
        };
        let Some(call) = calls.max_by_key(|call| call.launch.is_some()) else {
            let (name, args) = expr.call_of()?;
            let buffers = match (name.strip_prefix("cuda").or(name.strip_prefix("hip")), args) {
                (Some(rest), [to, _, from, ..]) if rest.starts_with("Memcpy2D") => {
                    vec![(from, READ), (to, WRITE)]
                }
                (Some(rest), [to, from, ..]) if rest.starts_with("Memcpy") => {
                    vec![(from, READ), (to, WRITE)]
                }
                (Some(rest), [to, ..]) if rest.starts_with("Memset") => vec![(to, WRITE)],
                _ if is_library_work(name) => Vec::new(),
                _ => return None,
            };
            return Some(stage(name.into(), None, buffers));
        };
        let (callee, launch) = (model.decl(call.to), call.launch.map(|launch| &model.launches[launch]));
        let args: &'a [Expr] =
            launch.map_or(if let ExprKind::Call(_, args) = &expr.kind { args } else { &[] }, |launch| &launch.args);
        let buffers = args.iter().zip(self.uses(call.to)).filter(|(arg, uses)| {
            (uses.reads || uses.writes || uses.is_guess)
                && !matches!(buffer(arg).kind, ExprKind::Null | ExprKind::Int(..))
        });
        let template = launch
            .map(|launch| &launch.template_args)
            .filter(|args| (1..16).contains(&args.len()))
            .map(|args| format!("<{args}>"))
            .unwrap_or_default();
        let kernels = if launch.is_some() || !self.is_drawn() {
            Vec::new()
        } else {
            model.reached_from(call.to).into_iter().filter(|&id| model.side(id) == Some(Side::Kernel)).collect()
        };
        Some(Stage { kernels, ..stage(format!("{}{template}", callee.bare()), Some(call.to), buffers.collect()) })
    }

    /// Whether a function reads, and whether it writes, through each of its parameters.
    fn uses(&mut self, function: ItemId) -> Vec<Use> {
        if let Some(known) = self.known.get(&function) {
            return known.clone();
        }
        let inner = if self.model.side(function) != Some(Side::Kernel) && self.open.len() <= DEEPEST {
            self.stages(function)
        } else {
            Vec::new()
        };
        let has_library_call = inner.iter().any(|stage| stage.function.is_none() && stage.buffers.is_empty());
        let of_param = |param: &Param| {
            let traced = self
                .effects
                .0
                .get(&function)
                .into_iter()
                .flatten()
                .filter(|array| array.0.split('.').next() == Some(&param.name))
                .map(|array| (array.1, array.2));
            let passed = inner
                .iter()
                .flat_map(|stage| &stage.buffers)
                .filter(|used| buffer(used.0).path().and_then(Path::bare) == Some(param.name));
            let is_handed_on = has_library_call || passed.clone().any(|used| used.1.is_guess);
            let passed = passed.filter(|used| used.1.reads || used.1.writes).map(|used| (used.1.reads, used.1.writes));
            let index = &self.model.index;
            let is_record = |path: &Path| {
                index.find_path(index.context(function), path).iter().any(|&id| index.decl(id).record().is_some())
            };
            // A host function's pointer to a struct is no buffer.
            let is_state =
                |element: &Type| matches!(element.plain(), Type::Named(path) if !inner.is_empty() && is_record(path));
            let declared = param.ty.element().filter(|element| !is_state(element));
            let by_type = declared.map(|element| (element.is_const(), !element.is_const()));
            let seen = traced.chain(passed).reduce(|a, b| (a.0 || b.0, a.1 || b.1));
            match (seen, by_type) {
                (Some((reads, writes)), _) => {
                    Use { reads, writes, is_guess: is_handed_on && !writes && by_type == Some((false, true)) }
                }
                // What is done with a buffer that is not `const` is not known.
                (None, by_type) => Use {
                    reads: by_type == Some((true, false)),
                    writes: false,
                    is_guess: by_type == Some((false, true)),
                },
            }
        };
        let uses: Vec<Use> = self.model.decl(function).params().iter().map(of_param).collect();
        self.known.insert(function, uses.clone());
        uses
    }
}

/// `None` unless the function starts at least `least` things on the GPU. `address` says where a node leads.
pub fn pipeline<'a>(
    model: &'a Model<'a>,
    function: ItemId,
    effects: &Effects,
    least: usize,
    address: &dyn Fn(ItemId) -> Option<String>,
) -> Option<Scene> {
    let mut stages = Reader { model, effects, known: BTreeMap::new(), open: Vec::new() }.stages(function);
    let total = Some(stages.len()).filter(|&count| count >= least)?;
    let direct =
        stages.iter().filter(|stage| stage.function.and_then(|id| model.side(id)) == Some(Side::Kernel)).count();
    let indirect = stages.iter().filter(|stage| !stage.kernels.is_empty()).count();
    stages.truncate(MOST_ROWS);
    let names = |stage: &Stage, written: bool| {
        let mut names: Vec<String> = Vec::new();
        for (arg, used) in
            stage.buffers.iter().filter(|used| if written { used.1.writes || used.1.is_guess } else { used.1.reads })
        {
            let name = match &buffer(arg).kind {
                ExprKind::Choice(parts) => format!(
                    "{} or {}",
                    buffer(&parts[1]).written(model.sources),
                    buffer(&parts[2]).written(model.sources)
                ),
                _ => buffer(arg).written(model.sources),
            };
            let name = name + if written && used.is_guess { "?" } else { "" };
            names.extend((!names.contains(&name)).then_some(name));
        }
        font::CODE.wrap(&names.join(", "), 300.0, 2)
    };
    let label = |stage: &Stage| font::CODE.fit(&stage.name, 270.0);
    let behind = |stage: &Stage| match &stage.kernels[..] {
        [] => String::new(),
        [only] => font::NOTE.fit(&model.decl(*only).bare(), 190.0),
        several => counted(several.len(), "kernel"),
    };
    let indent = |stage: &Stage| stage.within.len().min(6) as f32 * 12.0;
    let widest = |width: &dyn Fn(&Stage) -> f32| stages.iter().map(width).fold(40.0, f32::max);
    let reads =
        widest(&|stage| indent(stage) + font::CODE.width(&label(stage)) + font::NOTE.width(&behind(stage))) + 56.0;
    let column =
        |written| widest(&|stage| names(stage, written).iter().map(|line| font::CODE.width(line)).fold(0.0, f32::max));
    let writes = reads + column(false) + 44.0;
    let right = writes + column(true) + 16.0;
    let (mut scene, mut frames, mut y) = (Scene::default(), Scene::default(), 20.0);
    scene.label((reads, 6.0), "reads", font::STRONG, Paint::Muted);
    scene.label((writes, 6.0), "writes", font::STRONG, Paint::Muted);
    let mut open: Vec<f32> = Vec::new();
    for (at, stage) in stages.iter().enumerate() {
        for (depth, (_, text)) in stage.within.iter().enumerate().skip(open.len()) {
            open.push(y);
            scene.label(
                (depth.min(6) as f32 * 12.0 + 8.0, y + 10.0),
                font::CODE.fit(text, right - 100.0),
                font::CODE,
                Paint::Muted,
            );
            y += 19.0;
        }
        let side = stage.function.and_then(|id| model.side(id));
        let (rect, (fill, outline)) = (
            Rect::new(indent(stage), y + 2.0, font::CODE.width(&label(stage)) + 24.0, ROW - 5.0),
            side.map_or((Paint::Pale(0), Paint::Solid(0)), paints),
        );
        scene.shapes.extend(stage.function.and_then(address).map(|address| Shape::Link(address, 2)));
        draw_node(&mut scene, rect, side, fill, Stroke::of(outline, 1.0));
        let middle = scene.centred(rect.centre(), label(stage), font::CODE, Paint::Ink).centre().1;
        scene.label((rect.right() + 8.0, middle), behind(stage), font::NOTE, Paint::Muted);
        for (left, lines, paint) in
            [(reads, names(stage, false), Paint::Muted), (writes, names(stage, true), Paint::Ink)]
        {
            let top = middle - 6.0 * (lines.len() - 1) as f32;
            lines
                .into_iter()
                .zip([top, top + 12.0])
                .for_each(|(line, y)| _ = scene.label((left, y), line, font::CODE, paint));
        }
        if !names(stage, true)[0].is_empty() {
            scene.arrow((writes - 30.0, middle), (writes - 8.0, middle), Stroke::of(Paint::Muted, 1.0));
        }
        y += ROW;
        let kept = stages
            .get(at + 1)
            .map_or(0, |next| next.within.iter().zip(&stage.within).take_while(|(a, b)| a == b).count());
        while let Some(top) = (open.len() > kept).then(|| open.pop()).flatten() {
            let inset = open.len().min(6) as f32;
            frames.rounded(
                Rect::new(inset * 12.0, top, right - inset * 15.0, y - top + 1.0),
                Paint::None,
                Stroke { dashed: !stage.within[open.len()].1.starts_with(['r', 'f']), ..Stroke::of(Paint::Muted, 0.8) },
                4.0,
            );
            y += 4.0;
        }
    }
    if total > stages.len() {
        scene.label((0.0, y + 10.0), format!("⋮ {} more", total - stages.len()), font::NOTE, Paint::Muted);
    }
    frames.place(scene, (0.0, 0.0));
    let parts = [
        (direct, counted(direct, "kernel") + " launched"),
        (indirect, counted(indirect, "call") + " that launch others"),
        (total - direct - indirect, format!("{} to copies or libraries", counted(total - direct - indirect, "call"))),
    ];
    let name = model.decl(function).bare();
    let caption =
        format!("In order, from the top: {}.", listed(parts.into_iter().filter(|part| part.0 > 0).map(|part| part.1)));
    let has_guess = stages.iter().flat_map(|stage| &stage.buffers).any(|used| used.1.is_guess);
    let notes = [
        stages
            .iter()
            .any(|stage| !stage.within.is_empty())
            .then_some("Solid frames are loops, and dashed ones conditions."),
        has_guess.then_some("A buffer with ? goes to code that is not followed, which may read or write it."),
    ];
    let note = notes.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let scene = frames.framed(format!("pipeline · {name}"), caption, &[(note, font::NOTE, Paint::Muted)]);
    Some(Scene {
        alternative: format!("{} {}.", scene.alternative, joined(stages.iter().map(|stage| &stage.name))),
        ..scene
    })
}
