//! Where a brace is missing: the place at which one edit best reconciles the blocks with their indentation.

use super::{Shape, Step};

/// How many steps may be surveyed to choose one edit.
const MOST_WORK: usize = 4_000_000;

#[derive(Clone, Copy)]
pub(super) enum Edit {
    /// A `}` goes before this token.
    Close(usize),
    /// This `}` closes nothing.
    Remove(usize),
}

/// A block whose `}` is still to come.
struct Block {
    is_namespace: bool,
    /// The indent of the statement that it belongs to, and that of the line with its `{`. Its `}` is set between them.
    least: u32,
    most: u32,
    /// The indent of its first line.
    inner: Option<u32>,
    /// The first token that cannot be inside it.
    outside: Option<usize>,
    /// How far the statement around it had come.
    around: Statement,
}

#[derive(Clone, Copy, Default)]
struct Statement {
    /// That of its first line; `None` between statements.
    indent: Option<u32>,
    is_label: bool,
    parentheses: u32,
    /// The indent of its latest line, and how many parentheses were open where that began.
    line: (u32, u32),
    /// That of its latest line that began in no parentheses.
    outer_line: u32,
}

/// The places where blocks and indentation disagree.
#[derive(Default)]
struct Survey {
    disagreements: usize,
    /// What might settle them.
    edits: Vec<Edit>,
    /// The `}` that close nothing, and whether a block is open at the end.
    strays: Vec<usize>,
    is_cut_short: bool,
}

/// The edit that leaves the fewest disagreements, if any helps. With `closing`, a `}` is missing, and otherwise a `{`.
pub(super) fn best_edit(steps: &[Step], closing: bool, whole: bool) -> Option<Edit> {
    let found = survey(steps);
    let at_ends = found.strays.iter().map(|&at| Edit::Remove(at));
    let at_ends = at_ends.chain(found.is_cut_short.then_some(Edit::Close(steps.len()))).filter(|_| whole);
    let edits = at_ends.chain(found.edits).filter(|edit| matches!(edit, Edit::Close(_)) == closing);
    let judged = edits.take(2 + MOST_WORK / steps.len()).map(|edit| (survey(&edited(steps, edit)).disagreements, edit));
    // A block that is empty is less likely than one whose lines are not indented.
    let preference = |edit: Edit| match edit {
        Edit::Close(at) => (at < steps.len() && matches!(steps[at - 1].shape, Shape::Brace { .. }), at),
        Edit::Remove(at) => (false, at),
    };
    let helpful = judged.filter(|(left, _)| *left < found.disagreements);
    helpful.min_by_key(|&(left, edit)| (left, preference(edit))).map(|(_, edit)| edit)
}

fn edited(steps: &[Step], edit: Edit) -> Vec<Step> {
    let mut steps = steps.to_vec();
    match edit {
        Edit::Close(at) => steps.insert(at, Step { shape: Shape::EndBrace, indent: 0, opens_line: false }),
        Edit::Remove(at) => steps[at].shape = Shape::Semicolon,
    }
    steps
}

fn survey(steps: &[Step]) -> Survey {
    let (mut survey, mut blocks) = (Survey::default(), Vec::<Block>::new());
    let (mut statement, mut last_indent) = (Statement::default(), 0);
    for (at, step) in steps.iter().enumerate() {
        if step.shape == Shape::EndBrace {
            let Some(block) = blocks.pop() else {
                survey.disagreements += 1;
                survey.strays.push(at);
                continue;
            };
            survey.close(&block, at, step, last_indent);
            last_indent = if step.opens_line { step.indent } else { block.least };
            statement = if block.around.parentheses > 0 { block.around } else { Statement::default() };
            continue;
        }
        if let Some(block) = blocks.last_mut() {
            let ends_call = step.shape == Shape::Close && statement.parentheses == 0;
            if block.is_left_by(step) || ends_call {
                block.outside.get_or_insert(at);
            }
        }
        if statement.indent.is_none() {
            statement =
                Statement { indent: Some(step.indent), is_label: step.shape == Shape::Label, ..Statement::default() };
            (statement.line, statement.outer_line) = ((step.indent, 0), step.indent);
        } else if step.opens_line {
            statement.line = (step.indent, statement.parentheses);
            statement.outer_line = if statement.parentheses == 0 { step.indent } else { statement.outer_line };
        }
        last_indent = statement.indent.unwrap_or(step.indent);
        match step.shape {
            Shape::Brace { is_namespace } => {
                // The line that ends a long list of parameters says nothing of the block.
                let own = if statement.line.1 <= statement.parentheses { step.indent } else { statement.outer_line };
                let (least, most) = (last_indent.min(own), last_indent.max(own));
                let around = std::mem::take(&mut statement);
                blocks.push(Block { is_namespace, least, most, inner: None, outside: None, around });
            }
            Shape::Open => statement.parentheses += 1,
            Shape::Close => statement.parentheses = statement.parentheses.saturating_sub(1),
            Shape::Semicolon if statement.parentheses == 0 => statement = Statement::default(),
            Shape::Colon if statement.is_label => statement = Statement::default(),
            _ => {}
        }
    }
    // A namespace may well be closed by a macro from a missing header.
    for block in blocks.iter().filter(|block| !block.is_namespace || block.outside.is_some()) {
        survey.disagreements += 1;
        survey.edits.extend(block.outside.map(Edit::Close));
        survey.is_cut_short |= !block.is_namespace;
    }
    survey
}

impl Block {
    /// Whether a token starts a line that is set no deeper than the block itself. Many namespaces are set so throughout.
    fn is_left_by(&mut self, step: &Step) -> bool {
        if !step.opens_line || step.shape == Shape::Label {
            return false;
        }
        let inner = *self.inner.get_or_insert(step.indent);
        step.indent <= self.least && !(self.is_namespace && inner <= self.least)
    }
}

impl Survey {
    /// Judges the `}` at `at` as the end of `block`, whose last statement has the indent `last`.
    fn close(&mut self, block: &Block, at: usize, brace: &Step, last: u32) {
        let is_too_far_left = brace.opens_line && brace.indent < block.least;
        let is_too_far_right = brace.indent > block.most && (brace.opens_line || block.inner.is_some());
        let ends_other_body = block.is_namespace && block.inner.is_some_and(|inner| last > inner);
        let edit = match block.outside {
            Some(outside) => Edit::Close(outside),
            None if is_too_far_left => Edit::Close(at),
            None if is_too_far_right || ends_other_body => Edit::Remove(at),
            None => return,
        };
        self.disagreements += 1;
        self.edits.push(edit);
    }
}
