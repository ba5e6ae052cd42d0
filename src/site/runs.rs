//! The runs of host functions. Neighbours in a file share most of their callees, so they are run together.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::host::Pipeline;
use crate::lower::Program;
use crate::model::ItemId;
use crate::source::Diagnostic;

/// A file with more functions than this is shared among the cores.
const LARGEST_BATCH: usize = 32;

struct Batch {
    functions: Vec<ItemId>,
    /// For each function, once a page has needed any.
    runs: OnceLock<Vec<Option<Pipeline>>>,
}

pub struct Runs<'r> {
    program: &'r Program<'r>,
    batches: Vec<Batch>,
    /// Each function's batch, and its place in that.
    places: FxHashMap<ItemId, (usize, usize)>,
}

impl<'r> Runs<'r> {
    pub fn new(program: &'r Program<'r>) -> Self {
        let (model, mut batches, mut places) = (program.model, Vec::new(), FxHashMap::default());
        let all: Vec<ItemId> = model.function_ids.iter().copied().filter(|&id| program.has_story(id)).collect();
        let by_file = all.chunk_by(|&a, &b| model.index.file(a) == model.index.file(b));
        for functions in by_file.flat_map(|functions| functions.chunks(LARGEST_BATCH)) {
            places.extend(functions.iter().enumerate().map(|(place, &id)| (id, (batches.len(), place))));
            batches.push(Batch { functions: functions.to_vec(), runs: OnceLock::new() });
        }
        Self { program, batches, places }
    }

    /// One function of each batch.
    pub fn leaders(&self) -> impl Iterator<Item = ItemId> {
        self.batches.iter().map(|batch| batch.functions[0])
    }

    /// The bugs in cudoc that the runs so far have met.
    pub fn faults(&self) -> impl Iterator<Item = Diagnostic> {
        let runs = self.batches.iter().filter_map(|batch| batch.runs.get()).flatten().flatten();
        runs.filter_map(|run| run.fault.clone())
    }

    /// The run of a function that may start work.
    pub fn of(&self, function: ItemId) -> Option<&Pipeline> {
        let (batch, place) = *self.places.get(&function)?;
        let Batch { functions, runs } = &self.batches[batch];
        runs.get_or_init(|| Pipeline::for_pages(self.program, functions))[place].as_ref()
    }
}
