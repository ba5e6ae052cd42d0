//! `cudoc diagram` and `cudoc graph`.

use std::path::{Path, PathBuf};

use super::args::{self, Diagram, GraphFormat};
use super::project::Project;
use super::report::{print, say};
use crate::config::{Dims, Failure, View};
use crate::diagram::{self, Effects, Format, Graph, Look, Scene, Subject};
use crate::model::{ItemId, Side};
use crate::site::slug;

/// A drawn graph shows this many functions; DOT has them all.
const MOST_NODES: usize = 50;

impl args::Look {
    fn look(&self) -> Look {
        Look { slide: self.slide, background: self.background, scale: self.scale }
    }
}

impl Diagram {
    fn scenes_of(&self, subject: &Subject, view: View) -> Vec<Scene> {
        if self.steps { subject.frames(view) } else { subject.draw(view).into_iter().collect() }
    }
}

fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn format_of(path: &Path, endings: &str) -> Result<Format, Failure> {
    let found = [Format::Svg, Format::Png, Format::Pdf].into_iter().find(|format| format.ending() == ending(path));
    found.ok_or_else(|| {
        Failure::new(format!("cannot tell a format from the name {}", path.display()), format!("end it with {endings}"))
            .wrong_call()
    })
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, bytes));
    written.map_err(|error| {
        Failure::new(format!("cannot write {}: {error}", path.display()), "give -o a place that can be written")
    })
}

/// Several files are numbered, as `name-01.svg`.
fn write_scenes(scenes: &[Scene], path: &Path, format: Format, look: Look, numbered: bool) -> Result<(), Failure> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let name = |number: usize| {
        if numbered && format != Format::Pdf {
            path.with_file_name(format!("{stem}-{number:02}.{}", format.ending()))
        } else {
            path.to_owned()
        }
    };
    diagram::export(scenes, format, look)?.iter().zip(1..).try_for_each(|(bytes, number)| write(&name(number), bytes))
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
    let format = args.format.map_or_else(|| format_of(&args.output, ".svg, .png or .pdf"), Ok)?;
    args.tree.with_project(true, |project| {
        let function =
            project.model.pick(args.name.as_deref().unwrap_or_default(), args.launch.file.as_deref(), false)?;
        write_scenes(&scenes(project, function, &args)?, &args.output, format, args.look.look(), args.steps)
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
        let scene =
            diagram::pipeline(model, function, &Effects::of_reached(model, project.config, function), 1, &|_| None);
        return scene.map(|scene| vec![scene]).ok_or_else(|| {
            Failure::new(format!("`{name}` launches nothing"), "name a kernel, or a host function that launches some")
        });
    }
    let analysis = project.one_kernel(function, &args.launch, true)?;
    let dims =
        analysis.drawn().map_or((Dims::ONE, Dims::ONE), |drawn| (drawn.example.trace.grid, drawn.example.trace.block));
    let Some(subject) = Subject::new(
        model,
        &analysis,
        position(args.follow_block.as_ref(), dims.0, "block")?,
        position(args.follow_thread.as_ref(), dims.1, "thread")?,
    ) else {
        let why = analysis.reasons().first().map_or("it touches no array".into(), |reason| {
            format!("{} at {}", reason.text, model.sources.place(reason.span))
        });
        return Err(Failure::new(
            format!("`{name}` cannot be drawn: {why}"),
            "give missing headers with -I, or a launch with --grid, --block and --arg",
        ));
    };
    let views = subject.views();
    let view = args.view.unwrap_or(views[0]);
    let scenes = args.scenes_of(&subject, view);
    let hint = || format!("it has {}", crate::kernel::listed(views.iter().map(|view| view.name())));
    Some(scenes)
        .filter(|scenes| !scenes.is_empty())
        .ok_or_else(|| Failure::new(format!("`{name}` has no {} view", view.name()), hint()))
}

/// Writes `FILE/KERNEL.VIEW.ENDING` under the output folder.
fn all(project: &mut Project, args: &Diagram) -> Result<(), Failure> {
    let (model, format) = (project.model, args.format.unwrap_or(Format::Svg));
    let written = project.each_kernel(true, |analysis| {
        let Some(subject) = Subject::new(model, &analysis, None, None) else { return Ok(0) };
        let (file, key) =
            (&model.sources.file(model.index.file(analysis.kernel)).path, &model.function(analysis.kernel).key);
        let stem = file
            .split('/')
            .fold(args.output.clone(), |path, part| path.join(slug(part)))
            .join(slug(&key[file.len() + 1..].replace('#', "-")));
        let views: Vec<View> =
            subject.views().into_iter().filter(|&view| args.view.is_none_or(|wanted| wanted == view)).collect();
        views.iter().try_fold(0, |count, &view| {
            let scenes = args.scenes_of(&subject, view);
            write_scenes(
                &scenes,
                &stem.with_added_extension(view.name()).with_added_extension(format.ending()),
                format,
                args.look.look(),
                args.steps,
            )
            .map(|()| count + 1)
        })
    });
    let count: usize = written.into_iter().sum::<Result<_, Failure>>()?;
    project.report(&super::COVERAGE_LINTS);
    say(format!("{} in {}", crate::kernel::counted(count, "figure"), args.output.display()));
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
    request.output.as_ref().map_or_else(|| print(|out| out.write_all(&bytes)), |path| write(path, &bytes))
}
