//! What a network of writes and shuffles does, in a sentence: a tree, a scan, or compares and swaps.

use crate::diagram::study::Subject;
use crate::diagram::study::cells::Crew;
use crate::diagram::study::network::{Arrow, Dataflow, Row};
use crate::english::{counted, listed};
use crate::kernel::Fold;

/// More distances than this are not listed.
const MOST_DISTANCES: usize = 8;

/// How far values move within a row's own store, if that is the same for all.
pub fn distance(row: &Row) -> Option<i64> {
    let own = row.arrows.iter().filter(|arrow| arrow.store == row.store && arrow.from != arrow.to);
    let mut distances = own.map(|arrow| (arrow.from - arrow.to).abs());
    distances.next().filter(|first| distances.all(|other| other == *first))
}

impl Dataflow {
    /// Of the first run of steps that mix values within one store.
    pub fn caption(&self, subject: &Subject) -> String {
        let (trace, stretch) = (&subject.drawn.example.trace, &self.rows[self.stretch()]);
        let Some(first) = stretch.iter().find(|row| row.mixes) else {
            return format!(
                "Data passes through {}, and no value changes places within an array.",
                counted(self.rows.len(), "step")
            );
        };
        if first.collective.is_some() {
            let steps = stretch.iter().filter_map(|row| row.collective);
            let mut steps: Vec<String> =
                steps.map(|(kind, threads)| format!("{} over {threads} threads", kind.name())).collect();
            steps.dedup();
            return format!("Values pass between threads in a library's {}.", listed(steps));
        }
        let run = stretch
            .iter()
            .skip_while(|row| !row.mixes)
            .take_while(|row| row.store == first.store && row.collective.is_none());
        let run: Vec<&Row> = run.filter(|row| row.mixes).collect();
        let distances: Vec<i64> = run.iter().map(|row| distance(row)).collect::<Option<_>>().unwrap_or_default();
        let is_doubling = distances.len() > 1 && distances.windows(2).all(|pair| 2 * pair[0] == pair[1]);
        let looks_back =
            run.iter().all(|row| row.arrows.iter().all(|arrow| arrow.store != row.store || arrow.from <= arrow.to));
        let looks_ahead =
            run.iter().all(|row| row.arrows.iter().all(|arrow| arrow.store != row.store || arrow.from >= arrow.to));
        let Some(array) = first.store else {
            return match distances.windows(2).take_while(|pair| pair[0] == 2 * pair[1]).count() + 1 {
                _ if is_doubling && looks_back => {
                    format!(
                        "A scan within each warp: in {}, each lane takes in the lane twice as far back as before.",
                        counted(run.len(), "shuffle")
                    )
                }
                steps @ 2.. => format!(
                    "The lanes of a warp combine their values in {steps} shuffles, over half the distance each time."
                ),
                _ => format!("The lanes of a warp exchange values in {}.", counted(run.len(), "shuffle")),
            };
        };
        let value = trace.access(first.first_step).and_then(|access| access.value);
        let (verb, name) = (value.and_then(|value| trace.combiner(value)), subject.name(array));
        let verb = match verb {
            Some(Fold::Sum) => "sums over",
            Some(Fold::Max) => "finds the maximum of",
            Some(Fold::Min) => "finds the minimum of",
            _ => "reduces",
        };
        let counts: Vec<usize> = run.iter().map(|row| row.written.len()).collect();
        let halving = 1 + counts.windows(2).take_while(|pair| pair[0] == 2 * pair[1]).count();
        let at = match distances.len() {
            1..=MOST_DISTANCES => format!(
                " at distance{} {}",
                if distances.len() > 1 { "s" } else { "" },
                crate::syntax::joined(&distances)
            ),
            _ => String::new(),
        };
        let shuffles = stretch.iter().filter(|row| row.is_shuffle()).count();
        let steps = format!("{}{}", if self.is_cut_short { "at least " } else { "" }, counted(run.len(), "step"));
        let (who, tree) =
            (subject.who(Crew::Block), format!("{verb} {} with a tree in {name}", self.gathered(subject, array)));
        let only_moves = value.is_some_and(|value| {
            trace.is_copy(value) || matches!(trace.combiner(value), Some(Fold::Choice | Fold::Min | Fold::Max))
        });
        let is_mutual =
            |arrow: &Arrow| first.arrows.iter().any(|other| (other.from, other.to) == (arrow.to, arrow.from));
        let is_swap = only_moves
            && first.arrows.iter().take(MOST_DISTANCES).all(is_mutual)
            && !distances.is_sorted_by(|a, b| a > b);
        let spreads_again = halving > 1
            && counts.len() > halving
            && counts[halving - 1] == 1
            && counts[halving..].is_sorted()
            && counts[counts.len() - 1] > 1;
        // Several trees stand side by side where the last step's threads are a whole tree apart.
        let last = trace.threads(&trace.steps[run[run.len() - 1].first_step as usize]);
        let apart = last.iter().nth(1).zip(last.iter().next()).map(|(second, first)| (second - first) as i64);
        match () {
            () if let Some(width) = apart.filter(|&apart| looks_ahead && distances.first() == Some(&(apart / 2))) => {
                format!("Each group of {width} threads {verb} its own part of {name} with a tree{at}.")
            }
            () if is_swap => format!("{who} compares pairs of cells of {name} and swaps some, in {steps}{at}."),
            () if halving == counts.len() && counts[halving - 1] == 1 && halving > 1 => {
                format!("{who} {tree}{at}; half the threads drop out at each step.")
            }
            () if shuffles > 0 && halving == counts.len() => {
                format!("{who} {tree}{at}, and one warp finishes with {}.", counted(shuffles, "shuffle"))
            }
            () if looks_ahead
                && distances.ends_with(&[2, 1])
                && distances.windows(2).all(|pair| pair[0] == 2 * pair[1]) =>
            {
                format!("{who} {tree}{at}.")
            }
            () if spreads_again => format!(
                "Values of {name} are combined up a tree in {halving} steps, and then spread down it again in {}.",
                counts.len() - halving
            ),
            () if is_doubling && looks_back => {
                format!("A scan in {name}: in each of {steps}, a cell takes in the one twice as far back as before.")
            }
            () => format!("Threads combine cells of {name} with one another in {steps}{at}."),
        }
    }

    /// What goes into the array in which a tree works.
    fn gathered(&self, subject: &Subject, array: usize) -> String {
        // What only bounds a loop, or is read at places that are not known, is not what the tree is over.
        let is_reduced = |&source: &usize| {
            let is_index = subject.story().picked_by(source).count() > 0;
            !subject.is_shared(source)
                && !is_index
                && subject.unlocated(source).is_none()
                && subject.region(source, Crew::Block).count > 1
        };
        let sources: Vec<usize> = subject.story().sources(array).filter(is_reduced).collect();
        match subject.groups().into_iter().find(|group| sources.contains(&group[0])) {
            Some(group) if subject.region(group[0], Crew::Block).step(subject.axes(group[0]).len() - 1).is_some() => {
                format!("its share of {}", subject.names(&group))
            }
            Some(group) => subject.part_of(&group, Crew::Block),
            None => "its threads' values".into(),
        }
    }
}
