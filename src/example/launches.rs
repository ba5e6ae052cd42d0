//! Which of a kernel's launches an example should follow.

use crate::model::{Call, ItemId, Model};

/// Where a launcher has one launch for each of several sizes, that nearest to this is followed. The first is often a
/// corner case, such as a block of less than a warp.
const USUAL_SIZE: u64 = 128;

/// The likeliest first.
pub fn launches<'a>(model: &'a Model<'a>, kernel: ItemId) -> Vec<&'a Call<'a>> {
    let mut calls: Vec<_> = model.calls_to(kernel).into_iter().filter(|call| call.launch.is_some()).collect();
    calls.sort_by_key(|call| {
        let is_hidden = model.index.visibility(call.from, model.index.context(call.from).unit) < 2;
        // The launcher beside a kernel is its own; one elsewhere may be a test.
        (call.aside.is_some(), is_hidden, model.decl(call.from).span.file != model.decl(kernel).span.file)
    });
    let arguments = |call: &Call| call.launch.map_or("", |launch| &model.launches[launch].template_args);
    let words = |call: &Call| arguments(call).replace(|c: char| c.is_ascii_digit(), "");
    let numbers = |call: &Call| -> Vec<u64> {
        arguments(call).split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
    };
    let Some(&first) = calls.first() else { return calls };
    let is_sibling =
        |call: &&&Call| (call.from, call.aside) == (first.from, first.aside) && words(call) == words(first);
    let siblings: Vec<Vec<u64>> = calls.iter().take_while(is_sibling).map(|call| numbers(call)).collect();
    let is_size = |&at: &usize| {
        let sizes = || siblings.iter().filter_map(|own| own.get(at));
        sizes().min() < sizes().max() && sizes().max() >= Some(&USUAL_SIZE)
    };
    if let Some(at) = (0..numbers(first).len()).find(is_size) {
        calls[..siblings.len()].sort_by_cached_key(|call| numbers(call).get(at).map(|size| size.abs_diff(USUAL_SIZE)));
    }
    calls
}
