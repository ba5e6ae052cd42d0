//! Titles, merges and hides stages as their author asks.

use std::ops::Range;

use crate::config::{Failure, StageEdits};
use crate::explain::{Stage, split_frame};

/// Returns the stages that are hidden.
pub fn restage(stages: &mut Vec<Stage>, edits: &StageEdits) -> Result<Vec<Stage>, Failure> {
    let find = |name: &String| {
        let by_number = name.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let found = by_number.or_else(|| stages.iter().position(|stage| stage.title == *name));
        found.filter(|&at| at < stages.len()).ok_or_else(|| {
            let all = stages.iter().zip(1..).map(|(stage, number)| format!("{number} \"{}\"", stage.title));
            Failure::new(format!("the kernel has no stage `{name}`"), format!("it has {}", crate::syntax::joined(all)))
        })
    };
    let hidden: Vec<usize> = edits.hide.iter().map(find).collect::<Result<_, _>>()?;
    let titles: Vec<(usize, &String)> =
        edits.title.iter().map(|(name, title)| Ok((find(name)?, title))).collect::<Result<_, Failure>>()?;
    let mut groups: Vec<Range<usize>> = Vec::new();
    for group in &edits.merge {
        let mut members: Vec<usize> = group.iter().map(find).collect::<Result<_, _>>()?;
        members.sort_unstable();
        let Some((&first, &last)) = members.first().zip(members.last()) else { continue };
        check_group(stages, first..last + 1, &hidden)?;
        groups.push(first..last + 1);
    }
    if (0..stages.len()).all(|at| hidden.contains(&at)) && !hidden.is_empty() {
        return Err(Failure::new("all stages are hidden", "leave one out of `stages.hide`"));
    }
    let (mut kept, mut put_away, mut start) = (Vec::new(), Vec::new(), 0);
    for end in (1..=stages.len()).filter(|&end| groups.iter().all(|group| end <= group.start || group.end <= end)) {
        let members = &stages[start..end];
        let given = titles.iter().filter(|title| (start..end).contains(&title.0)).max_by_key(|title| title.0);
        let own: Vec<&str> = members.iter().map(|stage| stage.title.as_str()).collect();
        let stage = Stage {
            title: given.map_or_else(|| own.join("; "), |title| title.1.clone()),
            is_titled: given.is_some() || members.iter().all(|stage| stage.is_titled),
            ..Stage::joined(members)
        };
        if hidden.contains(&start) { &mut put_away } else { &mut kept }.push(stage);
        start = end;
    }
    *stages = kept;
    Ok(put_away)
}

/// A stage lies wholly inside a loop or a branch, or else holds all of it.
fn check_group(stages: &[Stage], group: Range<usize>, hidden: &[usize]) -> Result<(), Failure> {
    let name = format!("stages {} to {}", group.start + 1, group.end);
    if hidden.iter().any(|at| group.contains(at)) {
        return Err(Failure::new(format!("{name} are merged, and one of them is hidden"), "do only one of the two"));
    }
    split_frame(stages, group).map_or(Ok(()), |frame| {
        let message = format!("{name} cannot be merged: they hold only a part of `{}`", frame.head);
        Err(Failure::new(message, "merge all the stages in it too, or only stages inside it"))
    })
}
