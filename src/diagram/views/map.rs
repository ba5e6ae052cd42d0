//! Which thread touches which element, and how it advances.

use super::cells::Cells;
use super::panel::Level;
use super::sheet::Sheet;
use super::{Drawing, Note, ROOM, Subject, elements};
use crate::diagram::font;
use crate::diagram::scene::{Paint, Rect, Scene, Stroke};
use crate::kernel::{counted, listed};

const MOST_PANELS: usize = 6;

pub fn draw(subject: &Subject, until: u32) -> Drawing {
    let (trace, facts) = (&subject.drawn.example.trace, &subject.drawn.facts);
    let mut groups = groups(subject);
    // The largest arrays, and those that are written, say most.
    let mut left_out = Vec::new();
    while groups.len() > MOST_PANELS {
        let worth = |group: &Vec<usize>| {
            (
                Some(group[0]) == subject.main_array(),
                subject.cells(group[0]).0.len() * (1 + usize::from(facts.arrays[group[0]].is_written()))
                    / (1 + 3 * usize::from(subject.is_shared(group[0]))),
            )
        };
        let least = (0..groups.len()).min_by_key(|&at| worth(&groups[at])).unwrap_or(0);
        left_out.extend(groups.remove(least));
    }
    let is_wide = |array: usize| !facts.arrays[array].strides.is_empty() || subject.cells(array).0.len() > 256;
    let height = |array: usize| {
        if subject.is_shared(array) {
            72.0
        } else {
            (480.0 / groups.iter().filter(|group| is_wide(group[0])).count().max(1) as f32).clamp(130.0, 290.0)
        }
    };
    let tall = groups.iter().filter(|group| !facts.arrays[group[0]].strides.is_empty()).count();
    let (mut panels, mut levels) = (Vec::new(), Vec::new());
    for group in &groups {
        let (array, cells) = (group[0], subject.cells(group[0]));
        let mut sheet = Sheet::new(subject.drawn, array, cells, (ROOM - 70.0, height(array)));
        // Arrays that are about as tall as wide stand two abreast.
        if let Some(sheet) = sheet
            .as_mut()
            .filter(|sheet| tall > 1 && sheet.counts().0 <= 3.0 * sheet.counts().1 && sheet.size().0 > 340.0)
        {
            sheet.fit((340.0, 1.5 * height(array)), 22.0);
        }
        let level = sheet.as_ref().map_or(Level::Block, |sheet| subject.level(sheet, cells));
        let so_far = (until < u32::MAX).then(|| Cells::of(subject.drawn, array, subject.follow, until));
        panels.push(subject.panel(group, sheet.as_ref(), so_far.as_ref().unwrap_or(cells), &|_, cell| {
            Some(subject.owner_look(array, level, cell))
        }));
        levels.extend(sheet.map(|_| level));
    }
    let mut scene = threads(subject);
    scene.append(Scene::flowed(panels, ROOM), 18.0);
    let hue = if trace.grid.count() > 1 || trace.block.count() <= 32 { "block" } else { "warp" };
    let in_shared =
        if hue == "block" && trace.block.count() > 32 && groups.iter().any(|group| subject.is_shared(group[0])) {
            " (warp, in shared memory)"
        } else {
            ""
        };
    let grey = if groups.iter().any(|group| subject.cells(group[0]).count(|cell| cell.several_blocks) > 0) {
        "; grey: several"
    } else {
        ""
    };
    let number = if levels.contains(&Level::Thread) { " Number: thread." } else { "" };
    let more = if left_out.is_empty() {
        String::new()
    } else {
        format!(" Not drawn: {}.", listed(left_out.into_iter().map(|array| subject.name(array))))
    };
    let key = format!(
        "Hue: {hue}{in_shared}{grey}.{number} Pale: read. Solid: written. Outlined: {}.{more}",
        subject.followed()
    );
    let mut notes = formulas(subject, &groups);
    notes.push((key, font::NOTE, Paint::Muted));
    (scene, caption(subject), notes)
}

/// The arrays, with those that are touched alike taken together.
fn groups(subject: &Subject) -> Vec<Vec<usize>> {
    let (trace, facts) = (&subject.drawn.example.trace, &subject.drawn.facts);
    let notes = |array: usize| {
        (0..trace.sites.len())
            .filter(|&site| trace.sites[site].array == array && !facts.sites[site].is_located)
            .map(|site| subject.drawn.notes(site))
            .next()
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for array in subject.arrays() {
        let is_alike = |group: &&mut Vec<usize>| {
            let (a, b) = (&facts.arrays[array], &facts.arrays[group[0]]);
            let same_cells = |other: usize| {
                subject.cells(array).0.len() == subject.cells(other).0.len()
                    && subject.cells(array) == subject.cells(other)
            };
            a.ops == b.ops
                && a.strides == b.strides
                && trace.arrays[array].space == trace.arrays[group[0]].space
                && same_cells(group[0])
                && notes(array) == notes(group[0])
        };
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.push(array),
            None => groups.push(vec![array]),
        }
    }
    groups
}

/// The index of the main array, and of one other.
fn formulas(subject: &Subject, groups: &[Vec<usize>]) -> Vec<Note> {
    let (trace, facts) = (&subject.drawn.example.trace, &subject.drawn.facts);
    let site_of = |array: usize| {
        (0..trace.sites.len()).rfind(|&site| {
            trace.sites[site].array == array
                && facts.sites[site].formula.as_ref().is_some_and(|formula| formula.len() <= 96 && formula != "0")
        })
    };
    let mut sites: Vec<usize> =
        subject.main_array().into_iter().chain(groups.iter().map(|group| group[0])).filter_map(site_of).collect();
    let main = sites.first().map(|&site| &facts.sites[site].formula);
    let other = sites.iter().copied().find(|&site| Some(&facts.sites[site].formula) != main);
    sites.truncate(1);
    other.into_iter().chain(sites).map(|site| (subject.drawn.indexed(site), font::CODE, Paint::Ink)).collect()
}

/// The launch's threads: circles where they are few, and otherwise a bar for each block.
fn threads(subject: &Subject) -> Scene {
    let (trace, busy) = (&subject.drawn.example.trace, &subject.drawn.facts.busy);
    let (blocks, width) = (trace.grid.count().min(64) as u32, trace.block.count() as usize);
    let is_busy = |block: u32, thread: usize| busy.get(block as usize).is_some_and(|busy| busy.has(thread));
    let mut scene = Scene::default();
    let left = scene.label((0.0, 11.0), "threads", font::NOTE, Paint::Muted).right() + 14.0;
    let as_circles = (blocks as usize * width) as f32 * 22.0 + blocks as f32 * 8.0 <= ROOM - left;
    let shown = blocks.min(9);
    let pitch = if as_circles { width as f32 * 22.0 + 8.0 } else { ((ROOM - left - 70.0) / shown as f32).min(200.0) };
    for block in 0..if as_circles { blocks } else { shown } {
        let (x, hue) = (left + block as f32 * pitch, Paint::hue(block));
        if as_circles {
            for thread in 0..width {
                let rect = scene.thread(
                    (x + 10.0 + thread as f32 * 22.0, 11.0),
                    &thread.to_string(),
                    hue,
                    is_busy(block, thread),
                );
                scene.threads.push((block, thread as u32, rect));
                if (block, thread as u32) == (subject.follow.block, subject.follow.thread) {
                    scene.rounded(rect, Paint::None, Stroke::HEAVY, 10.0);
                }
            }
        } else {
            let (bar, each) = (Rect::new(x, 3.0, pitch - 8.0, 16.0), (pitch - 8.0) / width as f32);
            let threads: Vec<usize> = (0..width).collect();
            for run in
                threads.chunk_by(|&a, &b| is_busy(block, a) == is_busy(block, b)).filter(|run| is_busy(block, run[0]))
            {
                scene.rect(
                    Rect { x: x + run[0] as f32 * each, w: run.len() as f32 * each, ..bar },
                    Paint::Solid(hue),
                    Stroke::NONE,
                );
            }
            scene.lines(
                (32..width)
                    .step_by(32)
                    .filter(|_| each >= 0.15)
                    .map(|thread| x + thread as f32 * each)
                    .map(|x| ((x, bar.y), (x, bar.bottom()))),
                Stroke::of(Paint::Paper, 1.0),
            );
            scene.rect(bar, Paint::None, Stroke::of(Paint::Solid(hue), 1.0));
        }
        let label = [format!("block {}", trace.grid.label(block)), trace.grid.label(block)]
            .into_iter()
            .find(|label| font::STRONG.width(label) <= pitch - 4.0);
        scene.centred((x + (pitch - 8.0) / 2.0, 32.0), label.unwrap_or_default(), font::STRONG, Paint::Muted);
    }
    if !as_circles && trace.grid.count() > shown.into() {
        scene.label(
            (scene.width + 6.0, 11.0),
            format!("+{} more", trace.grid.count() - u64::from(shown)),
            font::NOTE,
            Paint::Muted,
        );
    }
    scene
}

fn caption(subject: &Subject) -> String {
    let (trace, facts) = (&subject.drawn.example.trace, &subject.drawn.facts);
    let Some(main) = subject.main_array().filter(|&main| !subject.cells(main).0.is_empty()) else {
        return format!("No access can be placed from the source alone{}.", subject.uncertainty());
    };
    let (cells, name, is_written) = (subject.cells(main), subject.name(main), facts.arrays[main].is_written());
    let verb = if cells.count(|cell| cell.is_atomic) > 0 {
        "updates"
    } else if is_written {
        "writes"
    } else {
        "reads"
    };
    let mut shares: rustc_hash::FxHashMap<(u32, u16), usize> = Default::default();
    cells
        .0
        .iter()
        .filter(|entry| entry.1.is_written == is_written)
        .for_each(|(_, cell)| *shares.entry((cell.block, cell.thread)).or_default() += 1);
    let (least, most) =
        shares.values().fold((usize::MAX, 0), |(least, most), &count| (least.min(count), most.max(count)));
    let share = if least == most { elements(most) } else { format!("up to {}", elements(most)) };
    type Owner = (u32, u16);
    let count = |key: &dyn Fn(&Owner) -> Owner| shares.keys().map(key).collect::<std::collections::BTreeSet<_>>().len();
    let (busy, is_contested) = (
        facts.busy.iter().map(|threads| threads.count()).sum::<usize>(),
        cells.count(|cell| cell.count > 1 && cell.is_written == is_written) > 0,
    );
    let mut caption = match () {
        () if cells.count(|cell| cell.is_collective) > 0 => format!("Each warp {verb} its part of {name} as a whole"),
        () if is_contested && !is_written => format!("Several threads read each element of {name}"),
        () if is_contested => format!(
            "Several threads {} the same {} of {name}",
            verb.trim_end_matches('s'),
            if cells.0.len() == 1 { "element" } else { "elements" }
        ),
        () if shares.len() == 1 && busy > 1 => format!("One thread {verb} {share} of {name}"),
        () if shares.len() < busy && shares.len() == count(&|owner| (owner.0, 0)) => {
            format!("One thread of a block {verb} {share} of {name}")
        }
        () if shares.len() < busy && shares.len() == count(&|owner| (owner.0, owner.1 / 32)) => {
            format!("One lane of a warp {verb} {share} of {name}")
        }
        () if shares.len() < busy => {
            format!("{} each {} {share} of {name}", counted(shares.len(), "thread"), verb.trim_end_matches('s'))
        }
        () => format!("Each thread {verb} {share} of {name}"),
    };
    let largest = subject
        .arrays()
        .into_iter()
        .filter(|&array| !subject.is_shared(array))
        .max_by_key(|&array| (subject.cells(array).0.len(), array == main))
        .unwrap_or(main);
    caption += &row_owner(subject, largest)
        .map(|owner| {
            format!(
                "; each row of {} belongs to one {owner}",
                if largest == main { "it" } else { subject.name(largest) }
            )
        })
        .unwrap_or_default();
    if let Some(walk) = subject.walk(largest).filter(|walk| walk.stride > 1) {
        let per_turn = facts.arrays[largest]
            .cells(0, trace.sites.iter().find(|site| site.array == largest).map_or(1, |site| site.size))
            .end;
        let by = [
            (trace.grid.count() * trace.block.count(), "the whole grid"),
            (trace.block.count(), "a block's width"),
            (32, "a warp's width"),
        ]
        .into_iter()
        .find(|size| {
            size.0 as i64 * per_turn == walk.stride
                && facts.arrays[largest].strides.iter().all(|row| row.cells != walk.stride)
        });
        caption += &by.map(|by| format!("; a thread hops by {}", by.1)).unwrap_or_default();
    }
    if facts.idle_threads > 0 && trace.status <= crate::kernel::Status::DataDependent {
        caption += &format!(
            "; {} idle",
            if facts.idle_threads == 1 { "1 thread is".into() } else { format!("{} threads are", facts.idle_threads) }
        );
    }
    format!("{caption}{}.", subject.uncertainty())
}

/// "thread", "warp" or "block", if each row of an array is touched by just one, and different rows by different ones.
fn row_owner(subject: &Subject, array: usize) -> Option<&'static str> {
    let stride = subject.drawn.facts.arrays[array].strides.first()?.cells;
    let rows: Vec<_> =
        subject.cells(array).0.chunk_by(|a, b| a.0.div_euclid(stride) == b.0.div_euclid(stride)).collect();
    let levels: [(&str, u16); 3] = [("thread", 1), ("warp", 32), ("block", 1024)];
    let fits = |&(_, width): &(&str, u16)| {
        let owner = |entry: &(i64, super::cells::Cell)| (entry.1.block, entry.1.thread / width);
        let is_sole = |cell: &super::cells::Cell| {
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
