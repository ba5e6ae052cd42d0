//! Follows the fragments of a warp's `mma` back to the arrays that they come from, and on to where their sums go.

use crate::machine::term::{Term, TermId};
use crate::machine::{Access, Loaded, Mask, Matrix, Mma, Multiplication, Op, REGISTER_BYTES, Space, Trace};
use crate::source::Span;

/// How often a value is followed back within one shared array.
const MOST_REWRITES: usize = 4;

/// One `mma` of the source, as a warp of the first block first runs it.
pub struct WarpProduct {
    pub mma: Mma,
    /// The outermost call that tells it from the kernel's other products.
    pub span: Span,
    pub warp: usize,
    /// A, B and C.
    pub operands: [Operand; 3],
}

/// Where a factor comes from, or where a sum goes.
#[derive(Default)]
pub struct Operand {
    /// The array next to the registers; and where that is a shared one, the global array beyond it.
    pub arrays: Vec<usize>,
    /// The product whose sum this factor is made of, or which has this sum for a factor.
    pub other: Option<usize>,
    pub loaded: Option<Loaded>,
    /// For a factor that is loaded as it lies: each element's byte in the first array, row by row.
    pub offsets: Option<Vec<i64>>,
}

/// The first product on tensor cores, by `mma` or by WMMA.
pub struct TensorUnit {
    pub instruction: String,
    pub m: i64,
    pub n: i64,
    /// The array that A comes from, beyond shared memory.
    pub left: Option<usize>,
}

impl TensorUnit {
    pub fn of(trace: &Trace) -> Option<Self> {
        if let Some(run) = trace.tensors.multiplications.first() {
            let (mma, left) = (run.mma, factor(trace, run, Matrix::A).arrays.last().copied());
            return Some(Self { instruction: format!("mma.{mma}"), m: mma.m.into(), n: mma.n.into(), left });
        }
        let (left, [m, n, k]) = trace.tensors.tiles?;
        let step = trace.load_steps_in(left).next();
        let thread = step.and_then(|step| trace.threads(&trace.steps[step as usize]).iter().next());
        let left = thread.and_then(|thread| way_of(trace, left, thread).last().copied());
        Some(Self { instruction: format!("wmma {m}×{n}×{k}"), m, n, left })
    }
}

impl WarpProduct {
    pub fn all(trace: &Trace) -> Vec<Self> {
        let all = &trace.tensors.multiplications;
        let stored = || trace.accesses().take_while(|own| own.1.block == 0).filter_map(|own| own.2.value);
        let end = all.last().and_then(|last| stored().chain([last.result]).max()).map_or(0, |last| last + 1);
        let dependents: Vec<_> = all.iter().map(|run| trace.terms.dependents(run.result, end)).collect();
        let differs_at = |depth: &usize| all.iter().any(|run| run.spans.get(*depth) != all[0].spans.get(*depth));
        let depth = (0..all.first().map_or(0, |first| first.spans.len())).find(differs_at).unwrap_or(0);
        let mut products: Vec<Self> = Vec::new();
        for (index, run) in all.iter().enumerate() {
            let mut operands = [factor(trace, run, Matrix::A), factor(trace, run, Matrix::B), Operand::default()];
            for (operand, matrix) in operands.iter_mut().zip([Matrix::A, Matrix::B]) {
                if let Some(earlier) = dependents[..index]
                    .iter()
                    .rposition(|is_dependent| registers(run, matrix).iter().any(|&own| is_dependent(own)))
                {
                    *operand = Operand { other: Some(earlier), ..Operand::default() };
                    products[earlier].operands[2] = Operand { other: Some(index), ..Operand::default() };
                }
            }
            operands[2].arrays = destinations(trace, run.steps, &dependents[index]);
            products.push(Self {
                mma: run.mma,
                span: run.spans[depth.min(run.spans.len() - 1)],
                warp: run.warp,
                operands,
            });
        }
        products
    }
}

fn registers(run: &Multiplication, matrix: Matrix) -> &[TermId] {
    let [a, b] = [Matrix::A, Matrix::B].map(|matrix| (run.mma.share(matrix) / run.mma.packed) as usize);
    if matrix == Matrix::A { &run.registers[..a] } else { &run.registers[a..a + b] }
}

/// A value as it was before variables passed it on.
fn first_held(trace: &Trace, mut value: TermId, thread: usize) -> TermId {
    loop {
        value = match trace.terms.get(value) {
            Term::Element(_, inner, _) | Term::Variable(_, inner) | Term::Carried(_, inner) => inner,
            Term::Partly { new, mask, .. } if trace.terms.mask(mask).has(thread) => new,
            Term::Partly { old, .. } => old,
            _ => return value,
        };
    }
}

/// The read that fills a register, with nothing computed on the way.
fn load_of(trace: &Trace, register: TermId, thread: usize) -> Option<(&Access, Option<Loaded>)> {
    let (register, all) = (first_held(trace, register, thread), &trace.tensors.loaded);
    let by_matrix = all.binary_search_by_key(&register, |own| own.0).ok().map(|at| all[at]);
    let Term::Step(step, _) = trace.terms.get(by_matrix.map_or(register, |own| own.2)) else { return None };
    Some((trace.access(step)?, by_matrix.map(|own| own.1)))
}

/// The only array that a value is read from, with one of those reads.
fn only_read(trace: &Trace, value: TermId, thread: usize) -> Option<(usize, u32)> {
    let steps = trace.terms.flows(value, Mask::first(thread + 1) - Mask::first(thread));
    let mut reads = steps.into_iter().filter_map(|(step, _)| Some((trace.sites[trace.access(step)?.site].array, step)));
    reads.next().filter(|first| reads.all(|other| other.0 == first.0))
}

/// The latest write to the byte where a thread's read starts: its step, its thread and its value.
fn writer(trace: &Trace, step: u32, thread: usize) -> Option<(u32, usize, TermId)> {
    let read = trace.access(step)?;
    let (array, byte) = (trace.sites[read.site].array, read.offset(thread)?);
    (0..step).rev().find_map(|earlier| {
        let write = trace.access(earlier).filter(|write| trace.sites[write.site].array == array)?;
        let covers = |start: i64| (start..start + i64::from(write.size)).contains(&byte);
        let value = write.value?;
        let touch = trace.touches_of(earlier).find(|touch| touch.offset.is_some_and(covers))?;
        Some((earlier, touch.thread as usize, value))
    })
}

/// The array that a value is read from; and if that is shared, the global one that it was copied from.
fn way_of(trace: &Trace, value: TermId, thread: usize) -> Vec<usize> {
    let Some((array, step)) = only_read(trace, value, thread) else { return Vec::new() };
    let earlier = |&(own, step, thread): &(usize, u32, usize)| {
        let (_, thread, value) = (own == array).then(|| writer(trace, step, thread))??;
        only_read(trace, value, thread).map(|(array, step)| (array, step, thread))
    };
    // A tile may be scaled where it lies.
    let first = (trace.arrays[array].space == Space::Shared).then_some((array, step, thread));
    let beyond = std::iter::successors(first, earlier).take(MOST_REWRITES).map(|read| read.0).find(|&own| own != array);
    std::iter::once(array).chain(beyond.filter(|&own| trace.arrays[own].space == Space::Global)).collect()
}

fn factor(trace: &Trace, run: &Multiplication, matrix: Matrix) -> Operand {
    let (mma, own, first) = (run.mma, registers(run, matrix), run.warp * 32);
    let arrays = way_of(trace, own[0], first);
    let Some(&array) = arrays.first() else { return Operand::default() };
    let element_bytes = REGISTER_BYTES / mma.packed.min(REGISTER_BYTES);
    let place = |(row, column): (u32, u32)| {
        let (lane, (register, before)) = (mma.lane(matrix, row, column), mma.register(matrix, row, column));
        let (read, loaded) = load_of(trace, own[register as usize], first + lane as usize)?;
        let (lane, byte) = match loaded {
            Some(loaded) => loaded.source(lane, before * element_bytes),
            None => Some((lane, before * element_bytes)).filter(|_| read.size == REGISTER_BYTES)?,
        };
        let start = read.offset(first + lane as usize).filter(|_| trace.sites[read.site].array == array)?;
        Some(start + i64::from(byte))
    };
    Operand {
        arrays,
        other: None,
        loaded: load_of(trace, own[0], first).and_then(|load| load.1),
        offsets: mma.elements(matrix).map(place).collect::<Option<_>>().filter(|_| mma.packed <= REGISTER_BYTES),
    }
}

/// The array that a sum is first stored in; and if that is shared, the global one that it goes on to.
fn destinations(trace: &Trace, after: u32, is_dependent: &impl Fn(TermId) -> bool) -> Vec<usize> {
    let writes = || {
        let later = trace.accesses().skip_while(|own| own.0 < after).take_while(|own| own.1.block == 0);
        later.filter(|own| trace.sites[own.2.site].op != Op::Read)
    };
    let Some((stored, _, first)) = writes().find(|own| own.2.value.is_some_and(is_dependent)) else {
        return Vec::new();
    };
    let array = trace.sites[first.site].array;
    let passes_it_on = |thread: usize, value: TermId| {
        let (_, read) = only_read(trace, value, thread).filter(|read| read.0 == array && read.1 > stored)?;
        writer(trace, read, thread).filter(|write| is_dependent(write.2))
    };
    let mut global = writes().filter(|own| trace.arrays[trace.sites[own.2.site].array].space == Space::Global);
    let mut tried = rustc_hash::FxHashSet::default();
    let beyond = global.find(|(_, step, write)| {
        let passed = trace.threads(step).iter().next().zip(write.value);
        trace.arrays[array].space == Space::Shared
            && tried.insert(write.site)
            && passed.and_then(|(thread, value)| passes_it_on(thread, value)).is_some()
    });
    std::iter::once(array).chain(beyond.map(|own| trace.sites[own.2.site].array)).collect()
}
