//! The sentence over a map, and what every caption says of what is not known.

use rustc_hash::FxHashMap;

use super::cells::Cell;
use super::{Subject, elements};
use crate::kernel::{Space, Status, counted, listed};

/// How an array's cells are shared out.
struct Share {
    /// How many threads, warps and blocks have any.
    owners: [usize; 3],
    /// "1 element" or "up to 3 elements", for each of those.
    each: [String; 3],
    is_contested: bool,
}

impl Share {
    fn of<'c>(cells: impl Iterator<Item = &'c Cell>) -> Self {
        let (mut by_thread, mut is_contested) = (FxHashMap::<(u32, u16), usize>::default(), false);
        for cell in cells {
            *by_thread.entry((cell.block, cell.thread)).or_default() += 1;
            is_contested |= cell.count > 1;
        }
        let totals = [1, 32, 1024].map(|width| {
            let mut totals = FxHashMap::<(u32, u16), usize>::default();
            by_thread.iter().for_each(|(owner, count)| *totals.entry((owner.0, owner.1 / width)).or_default() += count);
            totals
        });
        let each = totals.each_ref().map(|totals| {
            let most = totals.values().copied().max().unwrap_or(0);
            if totals.values().all(|&count| count == most) {
                elements(most)
            } else {
                format!("up to {}", elements(most))
            }
        });
        Self { owners: totals.map(|totals| totals.len()), each, is_contested }
    }
}

/// `groups` are the arrays that are drawn, with those that are touched alike together.
pub fn of_map(subject: &Subject, groups: &[&[usize]]) -> String {
    let (trace, facts) = (&subject.drawn.example.trace, &subject.drawn.facts);
    let Some(main) = subject.main.filter(|&main| !subject.cells(main).0.is_empty()) else {
        return format!("No access can be placed from the source alone{}.", uncertainty(subject));
    };
    let names = |array: usize| {
        let group = groups.iter().find(|group| group.contains(&array)).map_or(vec![array], |group| group.to_vec());
        let all = listed(group.iter().map(|&array| subject.name(array)));
        if all.len() <= 32 || group.len() <= 2 {
            all
        } else {
            format!("{} and {}", subject.name(group[0]), counted(group.len() - 1, "other array"))
        }
    };
    let (cells, name, is_written) = (subject.cells(main), names(main), facts.arrays[main].is_written());
    let verb = if cells.count(|cell| cell.is_atomic) > 0 {
        "update"
    } else if is_written {
        "write"
    } else {
        "read"
    };
    let share = Share::of(cells.0.iter().map(|entry| &entry.1).filter(|cell| cell.is_written == is_written));
    let ([threads, warps, blocks], each) = (share.owners, &share.each[0]);
    let busy: usize = facts.busy.iter().map(|threads| threads.count()).sum();

    let global = subject.arrays().into_iter().filter(|&array| !subject.is_shared(array));
    let largest = global.clone().max_by_key(|&array| (subject.cells(array).0.len(), array == main)).unwrap_or(main);
    let rows = row_owner(subject, largest);
    let input =
        global.filter(|&array| is_written && !facts.arrays[array].is_written() && subject.unlocated(array).is_none());
    let input = input
        .rev()
        .max_by_key(|&array| subject.cells(array).0.len())
        .filter(|_| rows.is_none() && subject.unlocated(main).is_none());
    let read = input.map(|input| (input, Share::of(subject.cells(input).0.iter().map(|entry| &entry.1))));
    let by_blocks = read.as_ref().filter(|(input, read)| {
        read.owners[2] == facts.busy.len() && subject.cells(*input).count(|cell| cell.several_blocks) == 0
    });
    let gathered = |rest: String| match by_blocks.filter(|read| subject.cells(read.0).0.len() > 2 * cells.0.len()) {
        Some((input, read)) => {
            let who = if facts.busy.len() > 1 { "Each block" } else { "The block" };
            format!("{who} reads {} of {}; {}{}", read.each[2], names(*input), rest[..1].to_lowercase(), &rest[1..])
        }
        None => rest,
    };
    let mut caption = match &read {
        _ if cells.count(|cell| cell.is_collective) > 0 => format!("Each warp {verb}s its part of {name} as a whole"),
        _ if share.is_contested && !is_written => format!("Several threads read the same elements of {name}"),
        _ if share.is_contested => gathered(format!(
            "Several threads {verb} the same element{} of {name}",
            if cells.0.len() == 1 { "" } else { "s" }
        )),
        _ if threads == 1 => gathered(format!("One thread {verb}s {each} of {name}")),
        _ if threads < busy && threads == blocks => gathered(format!("One thread of a block {verb}s {each} of {name}")),
        _ if threads < busy && threads == warps => gathered(format!("One lane of a warp {verb}s {each} of {name}")),
        _ if threads < busy => gathered(format!("{} each {verb} {each} of {name}", counted(threads, "thread"))),
        Some((input, read)) if !read.is_contested && read.owners[0] == threads => {
            let number = each.trim_end_matches('s').trim_end_matches(" element");
            format!("Each thread reads {} of {}, and {verb}s {number} of {name}", read.each[0], names(*input))
        }
        _ => format!("Each thread {verb}s {each} of {name}"),
    };
    if let Some(owner) = rows {
        caption += &format!(
            "; each row of {} belongs to one {owner}",
            if name == subject.name(largest) { "it" } else { subject.name(largest) }
        );
    }
    caption += &hop(subject, largest).map(|by| format!("; a thread hops by {by}")).unwrap_or_default();
    if facts.idle_threads > 0 && trace.status <= Status::DataDependent {
        caption += &format!(
            "; {} {} idle",
            counted(facts.idle_threads, "thread"),
            if facts.idle_threads == 1 { "is" } else { "are" }
        );
    }
    format!("{caption}{}.", uncertainty(subject))
}

/// What the followed thread's step along an array's row is the width of.
fn hop(subject: &Subject, array: usize) -> Option<&'static str> {
    let (trace, facts) = (&subject.drawn.example.trace, &subject.drawn.facts.arrays[array]);
    let stride = subject.walk(array)?.stride;
    let per_turn = facts.cells(0, trace.sites.iter().find(|site| site.array == array)?.size).end;
    let widths = [
        (trace.grid.count() * trace.block.count(), "the whole grid"),
        (trace.block.count(), "a block's width"),
        (32, "a warp's width"),
    ];
    let is_along = stride > 1 && facts.strides().iter().all(|row| stride % row.cells != 0);
    widths.into_iter().find(|width| is_along && width.0 as i64 * per_turn == stride).map(|width| width.1)
}

/// What the source does not decide, as the end of a caption.
pub fn uncertainty(subject: &Subject) -> String {
    let trace = &subject.drawn.example.trace;
    let names = |test: &dyn Fn(usize) -> bool| {
        let names: Vec<&str> =
            subject.arrays().into_iter().filter(|&array| test(array)).map(|array| subject.name(array)).collect();
        match names[..] {
            [] => None,
            [first, _, _, ..] if names.concat().len() > 30 => {
                Some(format!("{first} and {} other arrays", names.len() - 1))
            }
            _ => Some(listed(names)),
        }
    };
    let is_texture = |array: usize| trace.arrays[array].space == Space::Texture;
    if trace.status == Status::Partial {
        ", as far as the kernel is understood".into()
    } else if let Some(names) = names(&|array| subject.unlocated(array).is_some() && !is_texture(array)) {
        format!("; the data decides where in {names} (hatched)")
    } else if let Some(names) = names(&|array| subject.unlocated(array).is_some()) {
        format!("; the texture unit picks the texels of {names} (hatched)")
    } else if let Some(names) = names(&|array| subject.cells(array).count(|cell| !cell.is_certain) > 0) {
        format!("; the data decides whether the hatched cells of {names} are touched")
    } else {
        String::new()
    }
}

/// "thread", "warp" or "block", if each row of an array is touched by just one, and different rows by different ones.
fn row_owner(subject: &Subject, array: usize) -> Option<&'static str> {
    let stride = subject.drawn.facts.arrays[array].strides().first().cloned()?.cells;
    let rows: Vec<_> =
        subject.cells(array).0.chunk_by(|a, b| a.0.div_euclid(stride) == b.0.div_euclid(stride)).collect();
    let levels: [(&str, u16); 3] = [("thread", 1), ("warp", 32), ("block", 1024)];
    let fits = |&(_, width): &(&str, u16)| {
        let owner = |entry: &(i64, Cell)| (entry.1.block, entry.1.thread / width);
        let is_sole = |cell: &Cell| {
            !cell.several_blocks && (width == 1024 || !cell.several_warps) && (width > 1 || !cell.several_threads)
        };
        let is_distinct = width == 1 || u64::from(width) < subject.drawn.example.trace.block.count() || width == 1024;
        is_distinct
            && rows
                .iter()
                .all(|row| row.len() > 1 && row.iter().all(|entry| is_sole(&entry.1) && owner(entry) == owner(&row[0])))
            && rows.len() > 1
            && owner(&rows[0][0]) != owner(&rows[1][0])
    };
    levels.iter().find(|level| fits(level)).map(|level| level.0)
}
