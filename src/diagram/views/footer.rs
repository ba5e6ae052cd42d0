//! The one line under a figure: its view, its launch and its key.

use crate::config::View;
use crate::diagram::font;
use crate::diagram::frame::WIDEST_NOTE;
use crate::diagram::study::Subject;
use crate::example::{Choice, Source};
use crate::kernel::Traced;

/// The key gives way until this many of the example's values fit.
const FEWEST_VALUES: usize = 4;
/// In bytes. Further template arguments are only counted.
const LONGEST_INSTANCE: usize = 150;

impl Subject<'_> {
    /// `key` is sentences, the most needed first. What does not fit is left out: the page lists every value.
    /// `rerun` has the values of a run on sample data, where a total may have had to change.
    pub(super) fn footer(&self, view: View, key: &str, rerun: &[Choice]) -> String {
        if view == View::Stages {
            let key = match self.analysis.hidden_stages.len() {
                0 => key.to_owned(),
                count => format!("The author hides {}. {key}", crate::english::counted(count, "stage")),
            };
            let line = format!("stages · {}{key}", self.premises(self.computation().is_some()));
            return line.trim_end_matches([' ', '·']).to_owned();
        }
        if view == View::Timeline && super::timeline::is_of_ring(self) {
            return format!("timeline · {}From a launch that goes round the ring. {key}", self.premises(true));
        }
        let traced = if view == View::Warp { self.real } else { self.drawn };
        let mut sentences: Vec<&str> = key.split_inclusive(". ").collect();
        let (premises, mut count) = (self.premises(true), traced.example.summary.len());
        loop {
            let line = format!(
                "{} · {premises}Example: {}. {}",
                view.name(),
                self.launch(traced, count, rerun),
                sentences.concat()
            );
            if font::NOTE.width(&line) <= WIDEST_NOTE || sentences.is_empty() && count == 0 {
                return line.trim_end().to_owned();
            } else if count > FEWEST_VALUES || sentences.len() <= 1 && count > 0 {
                count -= 1;
            } else {
                sentences.pop();
            }
        }
    }

    fn is_template_argument(&self, choice: &Choice) -> bool {
        self.model.decl(self.analysis.kernel).template().iter().any(|param| param.name == choice.name)
    }

    /// Which version of the kernel all of a figure is about. This is never left out. Even arguments that a launch gives are
    /// one choice among those of all launches. Made-up numbers are named only if it `has_numbers` that follow from them.
    fn premises(&self, has_numbers: bool) -> String {
        let choices = self.real.example.choices.iter().filter(|choice| self.is_template_argument(choice));
        let (arguments, mut room): (Vec<&Choice>, _) = (choices.collect(), LONGEST_INSTANCE);
        let fits = |text: &String| room.checked_sub(text.len()).inspect(|left| room = *left).is_some();
        let mut named: Vec<String> = arguments
            .iter()
            .filter(|own| has_numbers || !(own.matters && own.source == Source::Assumed))
            .map(|own| format!("{} = {}", own.name, own.value))
            .filter(fits)
            .collect();
        match (named.len(), arguments.len() - named.len()) {
            (_, 0) => {}
            (0, _) => named.push("one instance of the template".into()),
            (_, count) => named.push(crate::english::counted(count, "more template argument")),
        }
        let instance = crate::syntax::joined(named);
        let function = self.explanation.map_or(self.analysis.kernel, |own| own.function);
        let is_conditional =
            |line: &str| line.trim_start().strip_prefix('#').is_some_and(|rest| rest.trim_start().starts_with("if"));
        let has_versions = self.model.sources.text(self.model.decl(function).span).lines().any(is_conditional);
        let has_picked = self.arrays().into_iter().any(|array| self.name(array).contains('['));
        let parts = [
            (!instance.is_empty()).then(|| format!("Assumed: {instance}. ")),
            has_versions.then(|| "One side of each #if. ".into()),
            has_picked.then(|| "Numbers in array names are examples. ".into()),
        ];
        parts.into_iter().flatten().collect()
    }

    /// "block 1 of 3, with 8 threads (a real launch: 256), for assumed arguments"
    pub(super) fn followed_block(&self) -> String {
        let (example, trace) = (&self.drawn.example, &self.drawn.example.trace);
        let is_assumed = example.summary.iter().any(|choice| choice.source == Source::Assumed);
        let is_made_up = example.grid_source == Source::Assumed || trace.grid != self.real.example.trace.grid;
        let sizes = match (is_made_up, is_assumed) {
            (true, true) => "; grid and arguments are assumed",
            (true, false) => "; the grid is assumed",
            (false, true) => "; arguments are assumed",
            (false, false) => "",
        };
        let (block, threads) = (trace.grid.label(self.follow.block), self.threads_in_block(self.drawn));
        format!("block {block} of {}, with {threads}{sizes}", trace.grid)
    }

    /// "8 threads (a real launch: 256)"
    pub(super) fn threads_in_block(&self, traced: &Traced) -> String {
        let (block, real) = (traced.example.trace.block, &self.real.example);
        let remark = match () {
            () if real.block_source == Source::Assumed || real.grounds.is_instance_unsure => " (assumed)".into(),
            () if real.trace.block != block => format!(" (a real launch: {})", real.trace.block),
            () => String::new(),
        };
        format!("{block} thread{}{remark}", if block.count() == 1 { "" } else { "s" })
    }

    /// "3 blocks of 8 threads (a real launch: 256); n = 21 (assumed)", with at most `most` values.
    fn launch(&self, traced: &Traced, most: usize, rerun: &[Choice]) -> String {
        let (example, trace, real) = (&traced.example, &traced.example.trace, &self.real.example);
        let blocks = if trace.grid.count() == 1 { "1 block".into() } else { format!("{} blocks", trace.grid) };
        let blocks = if trace.has_all_blocks() { blocks } else { format!("the first {} of {blocks}", trace.blocks) };
        let blocks = match real.trace.grid {
            own if own != trace.grid && real.grid_source != Source::Assumed => {
                format!("{blocks} (a real launch: {own})")
            }

            _ => blocks,
        };
        let mut text = format!("{blocks} of {}", self.threads_in_block(traced));
        let mut choices: Vec<_> = example.summary.iter().filter(|choice| !self.is_template_argument(choice)).collect();
        // A type says less than a size.
        choices.sort_by_key(|choice| choice.value.parse::<f64>().is_err());
        // The launcher may tie one of its own values to one that is assumed.
        let has_assumed = choices.iter().any(|choice| choice.source == Source::Assumed);
        let source_of = |choice: &Choice| {
            if has_assumed && choice.source == Source::Code { Source::Assumed } else { choice.source }
        };
        for (source, remark) in [(Source::Code, ""), (Source::Author, " (given)"), (Source::Assumed, " (assumed)")] {
            let mut values: Vec<(String, &str)> = Vec::new();
            for choice in choices.iter().take(most).filter(|choice| source_of(choice) == source) {
                let value = &rerun.iter().find(|own| own.name == choice.name).unwrap_or(choice).value;
                match values.last_mut().filter(|last| last.1 == value) {
                    Some(last) => last.0 += &format!(" = {}", choice.name),
                    None => values.push((choice.name.clone(), value)),
                }
            }
            if !values.is_empty() {
                let values = values.iter().map(|(names, value)| format!("{names} = {value}"));
                text += &format!("; {}{remark}", crate::syntax::joined(values));
            }
        }
        match choices.iter().skip(most).map(|choice| choice.source).max() {
            Some(Source::Assumed) => text + "; more is assumed",
            Some(_) => text + " and more",
            None => text,
        }
    }

    /// Where the kernel is, and the launch that the example follows.
    pub(super) fn origin(&self) -> String {
        let (sources, decl) = (self.model.sources, self.model.decl(self.analysis.kernel));
        let launch = self.analysis.launch.map(|launch| sources.place(self.model.launches[launch].span));
        format!(
            "{}{}",
            sources.place(decl.head),
            launch.map(|place| format!(", launched at {place}")).unwrap_or_default()
        )
    }
}
