//! `cudoc diagram` and `cudoc graph`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::args::{self, Diagram, GraphFormat};
use super::project::Project;
use super::report::{print, say, say_as};
use super::save::save;
use crate::config::{Dims, Failure, Level, Overrides, View};
use crate::diagram::{self, Focus, Format, Graph, Look, Scene, Subject};
use crate::english::counted;

use crate::model::{ItemId, Side};
use crate::site::slug;

/// A drawn graph shows this many functions; DOT has them all.
const MOST_NODES: usize = 50;

impl args::Look {
    fn look(&self) -> Look {
        Look { slide: self.slide, background: self.background, scale: self.scale }
    }
}

/// Where figures go. With `--check` they are compared with what is there, and nothing is written.
#[derive(Clone, Copy)]
struct Output {
    format: Format,
    look: Look,
    only_checks: bool,
}

impl Diagram {
    fn output(&self, format: Format) -> Output {
        Output { format, look: self.look.look(), only_checks: self.check }
    }

    fn wording(&self) -> Overrides {
        let (title, caption, only) = (self.title.clone(), self.caption.clone(), self.only.clone());
        Overrides {
            title,
            caption,
            only,
            bare: self.bare,
            line: self.line,
            stage: self.stage,
            result: self.result.clone(),
            ..Overrides::default()
        }
    }

    fn scenes_of(&self, subject: &Subject, view: Option<View>) -> Result<Vec<Scene>, Failure> {
        Ok(subject.scenes(view, self.steps)?.into_iter().map(|scene| scene.reworded(&self.wording())).collect())
    }
}

fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn format_of(path: &Path, endings: &str) -> Result<Format, Failure> {
    let found = Format::value_variants().iter().copied().find(|format| format.ending() == ending(path));
    found.ok_or_else(|| {
        Failure::new(format!("cannot tell a format from the name {}", path.display()), format!("end it with {endings}"))
            .wrong_call()
    })
}

impl Output {
    /// With `numbered`, files that hold one figure each are `name-01.svg` and so on.
    fn put(self, scenes: &[Scene], path: &Path, numbered: bool) -> Result<(), Failure> {
        let missing: BTreeSet<char> = scenes.iter().flat_map(Scene::missing_letters).collect();
        if !missing.is_empty() && self.format != Format::Pptx {
            let letters: String = missing.into_iter().collect();
            let what = format!(
                "the figure's font lacks {letters}, drawn as boxes in {} (hint: a .pptx file keeps its text)",
                path.display()
            );
            say_as(Level::Warn, &what);
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        for (bytes, number) in diagram::export(scenes, self.format, self.look)?.iter().zip(1..) {
            let own = path.with_file_name(format!("{stem}-{number:02}.{}", self.format.ending()));
            let path = if numbered && !self.format.has_pages() { &own } else { path };
            if self.only_checks { check(path, bytes)? } else { save(path, bytes, &[self.format.ending()])? }
        }
        Ok(())
    }
}

fn check(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    // Git may have given a committed SVG file Windows' line endings.
    let as_text = |bytes| std::str::from_utf8(bytes).ok().map(|text: &str| text.replace("\r\n", "\n"));
    let found = std::fs::read(path);
    let fault = match &found {
        Ok(found) if found == bytes || as_text(found).is_some_and(|text| text.as_bytes() == bytes) => return Ok(()),
        Ok(_) => format!("{} is out of date", path.display()),
        Err(error) => format!("cannot read {}: {error}", path.display()),
    };
    Err(Failure::new(fault, "run the same command without --check"))
}

/// A linear index, from `X[,Y[,Z]]` within some extents.
fn position(text: Option<&String>, within: Dims, what: &str) -> Result<Option<u32>, Failure> {
    let Some(text) = text else { return Ok(None) };
    let parts: Option<Vec<u64>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
    let linear = match parts.as_deref() {
        Some(&[linear]) => Some(linear).filter(|&linear| linear < within.count()),
        Some(parts @ ([_, _] | [_, _, _])) => parts
            .iter()
            .zip(within.0)
            .rev()
            .try_fold(0, |linear, (&at, extent)| (at < extent.into()).then(|| linear * u64::from(extent) + at)),
        _ => None,
    };
    let fault = || {
        Failure::new(
            format!("the figure has no {what} {text}"),
            format!("it is drawn with {within}; --grid and --block change that"),
        )
        .wrong_call()
    };
    linear.and_then(|linear| u32::try_from(linear).ok()).map(Some).ok_or_else(fault)
}

pub fn diagram(mut args: Diagram) -> Result<(), Failure> {
    if args.all {
        if args.name.is_some() && args.tree.path.is_some() {
            return Err(Failure::new(
                "--all takes no NAME",
                "give only the folder, as in `cudoc diagram --all src -o figures`",
            )
            .wrong_call());
        }
        args.tree.path = args.name.take().map(PathBuf::from);
        return args.tree.with_project(true, |project| all(project, &args));
    }
    let format = args.format.map_or_else(|| format_of(&args.output, ".svg, .png, .pdf or .pptx"), Ok)?;
    args.tree.with_project(true, |project| {
        let function =
            project.model.pick(args.name.as_deref().unwrap_or_default(), args.launch.file.as_deref(), false)?;
        args.output(format).put(&scenes(project, function, &args)?, &args.output, args.steps)
    })
}

fn scenes(project: &Project, function: ItemId, args: &Diagram) -> Result<Vec<Scene>, Failure> {
    let (model, name) = (project.model, project.model.decl(function).bare());
    if model.side(function) != Some(Side::Kernel) {
        if let Some(view) = args.view.filter(|&view| view != View::Pipeline) {
            return Err(Failure::new(
                format!("`{name}` is not a kernel, so it has no {} view", view.name()),
                "leave --view out to draw its pipeline",
            ));
        }
        if !args.only.is_empty() || args.line.is_some() || args.stage.is_some() || args.result.is_some() {
            let fault = format!(
                "`{name}` is not a kernel, and --only, --line, --stage and --result choose among a kernel's accesses"
            );
            return Err(Failure::new(fault, "leave them out to draw its pipeline").wrong_call());
        }
        let given = args.launch.overrides().arg;
        let pipeline = crate::kernel::analysed_pipeline(project.program, project.config, function, &given)
            .map_err(Failure::wrong_call)?;
        let scene = pipeline.work().next().map(|_| diagram::pipeline(model, &pipeline, &|_| None));
        return scene.map(|scene| vec![scene.reworded(&args.wording())]).ok_or_else(|| {
            Failure::new(format!("`{name}` launches nothing"), "name a kernel, or a host function that launches some")
        });
    }
    let analysis = project.one_kernel(function, &args.launch, crate::example::Purpose::Figures)?;
    let dims =
        analysis.drawn().map_or((Dims::ONE, Dims::ONE), |drawn| (drawn.example.trace.grid, drawn.example.trace.block));
    let focus = Focus {
        block: position(args.follow_block.as_ref(), dims.0, "block")?,
        thread: position(args.follow_thread.as_ref(), dims.1, "thread")?,
        ..Focus::of(&args.wording())
    };
    args.scenes_of(&Subject::new(project.program, &analysis, &focus)?, args.view)
}

/// Writes `FILE/KERNEL.VIEW.ENDING` under the output folder; or into one deck, the lead figure of each kernel.
fn all(project: &mut Project, args: &Diagram) -> Result<(), Failure> {
    let is_deck = ending(&args.output) == Format::Pptx.ending();
    let (model, output) =
        (project.model, args.output(if is_deck { Format::Pptx } else { args.format.unwrap_or(Format::Svg) }));
    let program = project.program;
    let drawn = project.each_kernel(true, |analysis| {
        let Ok(subject) = Subject::new(program, &analysis, &Focus::default()) else { return Ok((0, Vec::new())) };
        if is_deck {
            let slides = args.scenes_of(&subject, args.view).unwrap_or_default();
            return Ok((slides.len(), slides));
        }
        let (file, key) =
            (&model.sources.file(model.index.file(analysis.kernel)).path, &model.function(analysis.kernel).key);
        let stem = file
            .split('/')
            .fold(args.output.clone(), |path, part| path.join(slug(part)))
            .join(slug(&key[file.len() + 1..].replace('#', "-")));
        let mut count = 0;
        for &view in View::value_variants().iter().filter(|&&view| args.view.is_none_or(|wanted| wanted == view)) {
            let Ok(scenes) = args.scenes_of(&subject, Some(view)) else { continue };
            let path = stem.with_added_extension(view.name()).with_added_extension(output.format.ending());
            output.put(&scenes, &path, args.steps)?;
            count += 1;
        }
        Ok((count, Vec::new()))
    });
    let (counts, slides): (Vec<usize>, Vec<Vec<Scene>>) = drawn.into_iter().collect::<Result<_, Failure>>()?;
    if is_deck {
        output.put(&slides.concat(), &args.output, false)?;
    }
    project.report(&super::COVERAGE_LINTS);
    let undrawn = match counts.iter().filter(|&&count| count == 0).count() {
        0 => String::new(),
        count => format!("; nothing to draw for {}", counted(count, "kernel")),
    };
    say(format!("{} in {}{undrawn}", counted(counts.iter().sum::<usize>(), "figure"), args.output.display()));
    Ok(())
}

/// What `cudoc graph` is asked for.
pub struct GraphRequest {
    pub from: Option<String>,
    pub to: Option<String>,
    pub file: Option<String>,
    pub format: Option<GraphFormat>,
    pub output: Option<PathBuf>,
    pub look: args::Look,
}

pub fn graph(project: &Project, request: &GraphRequest) -> Result<(), Failure> {
    let model = project.model;
    let format = match (request.format, &request.output) {
        (Some(format), _) => [None, Some(Format::Svg), Some(Format::Png), Some(Format::Pdf)][format as usize],
        (None, Some(path)) if !matches!(ending(path).as_str(), "dot" | "gv") => {
            Some(format_of(path, ".dot, .svg, .png or .pdf")?)
        }
        (None, _) => None,
    };
    // With both ends given, `--file` serves whichever needs it.
    let pick = |name: &String| {
        model.pick(name, request.file.as_deref(), false).or_else(|failure| {
            model.pick(name, None, false).ok().filter(|_| request.from.is_some() && request.to.is_some()).ok_or(failure)
        })
    };
    let (from, to) = (request.from.as_ref().map(pick).transpose()?, request.to.as_ref().map(pick).transpose()?);
    let mut ids = match (from, to) {
        (Some(from), _) => model.reached_from(from),
        (None, Some(to)) => model.leading_to(to),
        (None, None) => model.function_ids.clone(),
    };
    if let Some(leading) = to.filter(|_| from.is_some()).map(|to| model.leading_to(to)) {
        ids.retain(|id| leading.contains(id) || Some(*id) == from);
    }
    let bytes = match format {
        None => Graph::of(model, &ids, from.or(to), usize::MAX, false).dot(model).into_bytes(),
        Some(format) => {
            ids.sort_by_key(|&id| (Some(id) != from.or(to), !model.function(id).leads_to_kernel));
            let ends = [
                from.map(|id| format!(" from {}", model.decl(id).bare())),
                to.map(|id| format!(" to {}", model.decl(id).bare())),
            ];
            let scene = Graph::of(model, &ids, from.or(to), MOST_NODES, true)
                .figure(ends.into_iter().flatten().fold("calls".into(), |title, end| title + &end));
            diagram::export(&[scene], format, request.look.look())?.concat()
        }
    };
    let endings = format.map_or(vec!["dot", "gv"], |format| vec![format.ending()]);
    request.output.as_ref().map_or_else(|| print(|out| out.write_all(&bytes)), |path| save(path, &bytes, &endings))
}
