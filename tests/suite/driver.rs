//! Runs cudoc on a tree that a test makes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub const CUDOC: &str = env!("CARGO_BIN_EXE_cudoc");
pub const GOOD: &str = "/// Fills.\n__global__ void fill(float* out) { out[threadIdx.x] = 0; }\n";

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Tree(tempfile::TempDir);

pub struct Outcome {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Tree {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn of(source: &str) -> Self {
        Self::new().with("a.cu", source)
    }

    /// A copy of one of the project's folders.
    pub fn copy_of(folder: &str) -> Self {
        files_in(&in_project(folder)).into_iter().fold(Self::new(), |tree, (name, bytes)| tree.with(&name, bytes))
    }

    pub fn with(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The words of each element that a selector picks on a page of the site.
    pub fn texts(&self, page: &str, selector: &str) -> Vec<String> {
        let page = scraper::Html::parse_document(&self.read(&format!("site/{page}")));
        let words = |found: scraper::ElementRef| {
            found.text().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
        };
        page.select(&scraper::Selector::parse(selector).unwrap()).map(words).collect()
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.outcome_of(Command::new(CUDOC), line)
    }

    /// As on a login node, which has many cores and lets a process have 2 GB of data.
    pub fn run_capped(&self, line: &str) -> Outcome {
        if !cfg!(target_os = "linux") {
            return self.run(line);
        }
        let mut shell = Command::new("sh");
        shell.args(["-c", "ulimit -d 2000000 && exec \"$@\" --jobs 16", "sh", CUDOC]);
        self.outcome_of(shell, line)
    }

    /// After some commands of the shell, such as `ulimit` or `export`.
    pub fn run_after(&self, setup: &str, line: &str) -> Outcome {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{setup}; exec \"$@\""), "sh", CUDOC]);
        self.outcome_of(shell, line)
    }

    #[track_caller]
    pub fn git(self, line: &str) -> Self {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]);
        let outcome = self.outcome_of(git, line);
        assert_eq!(outcome.code, 0, "{}", outcome.err);
        self
    }

    /// Whether any file of a new site has this word.
    pub fn publishes(&self, path: &str, word: &str) -> bool {
        let site = Self::new();
        self.ok(&format!("build {path} -o '{}'", site.path("").display()));
        files_in(&site.path("")).values().any(|bytes| String::from_utf8_lossy(bytes).contains(word))
    }

    /// Their qualified names, in the order of the source.
    pub fn kernels(&self) -> Vec<String> {
        let model = self.json("json");
        let kernels = list(&model["functions"]).iter().filter(|function| function["kind"] == "kernel");
        kernels.map(|kernel| kernel["qualified_name"].as_str().unwrap().to_owned()).collect()
    }

    /// The offset of a kernel's first access in a launch of one thread, if the trace is exact.
    pub fn first_offset(&self, kernel: &str) -> Option<u64> {
        let trace = self.json(&format!("trace '{kernel}' --grid 1 --block 1 --format json"));
        trace["accesses"][0]["offset"].as_u64().filter(|_| trace["status"] == "exact")
    }

    /// Where `check` reports a lint, as `file:line`.
    pub fn warnings(&self, lint: &str) -> Vec<String> {
        let report = self.json("check --format json");
        let found = list(&report["diagnostics"]).iter().filter(|found| found["lint"] == lint);
        found.map(|found| format!("{}:{}", found["file"].as_str().unwrap(), found["line"])).collect()
    }

    fn outcome_of(&self, mut command: Command, line: &str) -> Outcome {
        let output = command.args(shlex::split(line).unwrap()).current_dir(self.0.path()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome {
            code: output.status.code().expect("cudoc was killed"),
            out: text(output.stdout),
            err: text(output.stderr)
                .split_inclusive('\n')
                .filter(|own| line.contains("--timings") || !is_progress(own))
                .collect(),
        }
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Outcome {
        let outcome = self.run(line);
        assert!(outcome.code == 0 && !outcome.err.contains("internal-error"), "cudoc {line}: {}", outcome.err);
        outcome
    }

    /// Expects an error of one line with a hint, and returns it.
    #[track_caller]
    pub fn fails(&self, line: &str, code: i32) -> String {
        let outcome = self.run(line);
        // On a busy machine, the stages before the error say how long they took.
        let said = outcome.err.lines().skip_while(|line| line.ends_with(" s"));
        assert_eq!((outcome.code, said.count()), (code, 1), "{}", outcome.err);
        assert!(outcome.err.contains("hint:"), "{}", outcome.err);
        outcome.err
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(line).out).unwrap()
    }

    pub fn function(&self, name: &str) -> Value {
        list(&self.json("json")["functions"]).iter().find(|function| function["name"] == name).unwrap().clone()
    }
}

/// A slow run says how long each stage took, so whether these lines are there depends on the machine.
fn is_progress(line: &str) -> bool {
    let seconds = line.split_once(": ").and_then(|(_, rest)| rest.trim_end().strip_suffix(" s"));
    seconds.is_some_and(|seconds| seconds.parse::<f64>().is_ok())
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn files_in(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let files =
        walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let name = |path: &Path| path.strip_prefix(folder).unwrap().to_str().unwrap().replace('\\', "/");
    files.map(|entry| (name(entry.path()), std::fs::read(entry.path()).unwrap())).collect()
}
