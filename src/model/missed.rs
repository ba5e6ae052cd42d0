//! The places that look like a kernel or a launch of one, and gave none. Coverage would be false without them.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Model;
use crate::config::Lint;
use crate::preprocess::{Kind, Lexeme, lex};
use crate::source::{Diagnostic, FileId, Span, kernel_definition};

/// The conditions of code that is commented out.
const SWITCHED_OFF: [&str; 3] = ["0", "false", "!1"];
/// How far before its `<<<` a kernel's name is looked for.
const LONGEST_TARGET: usize = 400;

pub(super) fn kernels(model: &Model) -> Vec<Diagnostic> {
    let mut found: Vec<Vec<Span>> = vec![Vec::new(); model.sources.files.len()];
    model.kernels().for_each(|id| found[model.index.file(id).index()].push(model.decl(id).span));
    let launching: FxHashSet<FileId> =
        model.calls.iter().filter(|call| call.launch.is_some()).map(|call| call.span.file).collect();
    let defined = model.index.ids().filter(|&id| model.side(id).is_some() || model.decl(id).function().is_none());
    let macros = model.index.facts.files.iter().flat_map(|file| &file.macros).map(|definition| definition.name);
    let known: FxHashSet<&str> =
        defined.map(|id| model.decl(id).bare()).chain(macros).map(|name| name.as_str()).collect();
    let files: Vec<FileId> = model.sources.ids().filter(|&id| !model.sources.file(id).outside).collect();
    let in_file = |&file: &FileId| {
        let (text, kernels) = (&model.sources.file(file).text, &found[file.index()]);
        let may_launch = kernels.is_empty() && !launching.contains(&file) && text.contains("<<<");
        let is_found = |at: usize| kernels.iter().any(|kernel| (kernel.start..kernel.end).contains(&(at as u32)));
        if !may_launch && text.match_indices("__global__").all(|(at, _)| is_found(at)) {
            return None;
        }
        let code = Code::of(model, file);
        code.lost_definition(is_found).or_else(|| may_launch.then(|| code.lost_launch(&known))?)
    };
    files.par_iter().filter_map(in_file).collect()
}

/// A file's text as it is written, without comments and directives.
struct Code<'c> {
    model: &'c Model<'c>,
    file: FileId,
    text: &'c str,
    lexemes: Vec<Lexeme>,
}

impl<'c> Code<'c> {
    fn of(model: &'c Model<'c>, file: FileId) -> Self {
        let (text, mut is_directive) = (model.sources.file(file).text.as_str(), false);
        let is_code = |lexeme: &Lexeme| {
            is_directive =
                if lexeme.opens_line { text[lexeme.start as usize..].starts_with('#') } else { is_directive };
            !is_directive
        };
        Self {
            model,
            file,
            text,
            lexemes: lex(text).filter(|lexeme| lexeme.kind != Kind::Comment).filter(is_code).collect(),
        }
    }

    fn word(&self, index: usize) -> &'c str {
        self.lexemes.get(index).map_or("", |lexeme| &self.text[lexeme.start as usize..lexeme.end as usize])
    }

    fn warning(&self, at: u32, message: impl Into<String>, hint: &str) -> Option<Diagnostic> {
        let span = Span { file: self.file, start: at, end: at };
        let is_off = |condition: &str| condition.split(" && ").any(|part| SWITCHED_OFF.contains(&part));
        let is_commented_out = self.model.index.facts.branches_around(span).any(|(_, condition)| is_off(condition));
        (!is_commented_out).then(|| Diagnostic::at(Lint::KernelNotFound, self.model.sources, span, message, hint))
    }

    fn lost_definition(&self, is_found: impl Fn(usize) -> bool) -> Option<Diagnostic> {
        self.lexemes.iter().enumerate().find_map(|(index, lexeme)| {
            if lexeme.kind == Kind::String {
                let at = lexeme.start + kernel_definition(self.word(index))? as u32;
                let hint = "move it to a .cu file that the program loads, or allow `kernel-not-found` in cudoc.toml";
                return self.warning(at, "this kernel stands in a string, and is not documented", hint);
            }
            let ends_head = |word: &&str| matches!(*word, "{" | ";" | "");
            let is_lost = self.word(index) == "__global__"
                && !is_found(lexeme.start as usize)
                && (index..).map(|later| self.word(later)).find(ends_head) == Some("{");
            let hint = "if a macro from a missing header is the cause, define it with -D";
            self.warning(
                is_lost.then_some(lexeme.start)?,
                "this looks like a kernel, but could not be read as one",
                hint,
            )
        })
    }

    /// The first launch of a name that nothing defines, and that is no variable of this file.
    fn lost_launch(&self, known: &FxHashSet<&str>) -> Option<Diagnostic> {
        let is_launch = |&index: &usize| self.word(index) == "<<" && self.word(index + 1) == "<";
        let targets: Vec<usize> =
            (0..self.lexemes.len()).filter(is_launch).filter_map(|launch| self.target(launch)).collect();
        let is_declarator = |&index: &usize| targets.binary_search(&index).is_err() && self.word(index + 1) != "(";
        let variables: FxHashSet<&str> =
            (0..self.lexemes.len()).filter(is_declarator).map(|index| self.word(index)).collect();
        targets.iter().find_map(|&target| {
            let name = Some(self.word(target)).filter(|name| !known.contains(name) && !variables.contains(name))?;
            let hint = "its file may be missing, ignored by git, or named in `exclude`";
            self.warning(
                self.lexemes[target].start,
                format!("`{name}` is launched here, but no such kernel was found"),
                hint,
            )
        })
    }

    /// The name before a `<<<`, past its template arguments.
    fn target(&self, launch: usize) -> Option<usize> {
        let mut depth = 0;
        let name = (0..launch).rev().take(LONGEST_TARGET).find(|&index| {
            let is_outside = depth == 0 && self.word(index) != ">";
            depth += i32::from(self.word(index) == ">") - i32::from(self.word(index) == "<");
            is_outside
        })?;
        let is_member = matches!(self.word(name.wrapping_sub(1)), "." | "->");
        (self.lexemes[name].kind == Kind::Word && self.word(name) != "operator" && !is_member).then_some(name)
    }
}
