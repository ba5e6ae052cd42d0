//! Where a run has passed over code that may start work.

use rustc_hash::FxHashSet;

use super::Pipeline;
use crate::lower::Program;
use crate::machine::Reason;
use crate::machine::ir::Code;
use crate::machine::run::{Host, SymbolId};
use crate::machine::runtime::Work;

/// A program calls much that is outside its tree. Such a call is a gap if it is handed a buffer that the GPU works on,
/// or if without it the pipeline would say that nothing runs.
pub(super) fn add_gaps(pipeline: &mut Pipeline, program: &Program, code: &Code, host: &Host) {
    let place = |origin| code.origins[origin as usize].span;
    for &(function, origin) in host.recurrences.iter().filter(|(function, _)| program.starts_work(*function)) {
        let text = format!("`{}` is recursive, and goes on to deeper levels", program.model.decl(function).bare());
        pipeline.note_gap(Reason::new(text, place(origin)));
    }
    // One end of a copy is often the host's.
    let on_device = host.journal.entries.iter().filter(|entry| entry.work != Work::Copy);
    let buffers: FxHashSet<SymbolId> =
        on_device.flat_map(|entry| &entry.passed).flat_map(|passed| &passed.buffers).copied().collect();
    let (is_empty, mut told) = (pipeline.work().next().is_none(), FxHashSet::default());
    for omitted in &host.omitted {
        let reason = omitted.omission.reason;
        let text = match omitted.handed.iter().find(|handed| buffers.contains(handed)) {
            _ if omitted.omission.is_always_told || is_empty => reason.to_string(),
            Some(&buffer) => format!("{reason}, and the call is handed `{}`", host.symbols.name(buffer)),
            None => continue,
        };
        if told.insert(reason) {
            pipeline.note_gap(Reason::new(text, place(omitted.origin)));
        }
    }
}
