//! What a JSON compilation database tells the preprocessor, file by file.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// How many options files one command may read, which ends a file that names itself.
const MOST_OPTIONS_FILES: usize = 64;

/// The feature macros that `-std=c++20` adds or raises.
const CXX20: [&str; 9] = [
    "__cpp_char8_t=201811L",
    "__cpp_concepts=202002L",
    "__cpp_conditional_explicit=201806L",
    "__cpp_consteval=201811L",
    "__cpp_constexpr=202002L",
    "__cpp_constinit=201907L",
    "__cpp_designated_initializers=201707L",
    "__cpp_generic_lambdas=201707L",
    "__cpp_impl_three_way_comparison=201907L",
];

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// One `-D` or `-U`.
#[derive(Debug, Clone)]
pub enum MacroFlag {
    /// `NAME` or `NAME=VALUE`.
    Define(String),
    Undefine(String),
}

/// The folders in which a compiler looks for headers, in order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct SearchPath {
    /// For `"name"` alone.
    pub quoted: Vec<PathBuf>,
    pub any: Vec<PathBuf>,
}

impl SearchPath {
    pub fn folders(&self, angled: bool) -> impl Iterator<Item = &Path> {
        self.quoted.iter().filter(move |_| !angled).chain(&self.any).map(PathBuf::as_path)
    }
}

/// How one file is compiled.
#[derive(Debug, Clone, Default)]
pub struct FileFlags {
    /// Where the compiler runs.
    pub directory: PathBuf,
    pub macros: Vec<MacroFlag>,
    pub search: SearchPath,
    /// The headers of `-include`.
    pub forced: Vec<String>,
    /// `-x cu`: it is CUDA, whatever its name ends in.
    pub is_cuda: bool,
    /// The options files that could not be read, as the command names them.
    pub unread: Vec<String>,
}

#[derive(Clone, Copy)]
enum Flag {
    Define,
    Undefine,
    Include,
    IncludeQuoted,
    IncludeSystem,
    IncludeLast,
    Force,
    OptionsFile,
    HostFlags,
    Architecture,
    GenerateCode,
    Standard,
    Language,
    Relocatable,
    /// It changes nothing here, but its value could be taken for a flag.
    Other,
}

/// The flags that take a value, as nvcc, GCC and Clang spell them.
const VALUED: [(&[&str], Flag); 15] = [
    (&["-D", "--define-macro"], Flag::Define),
    (&["-U", "--undefine-macro"], Flag::Undefine),
    (&["-I", "--include-path", "--include-directory"], Flag::Include),
    (&["-iquote"], Flag::IncludeQuoted),
    (&["-isystem", "--system-include"], Flag::IncludeSystem),
    (&["-idirafter"], Flag::IncludeLast),
    (&["-include", "--include", "--pre-include", "-imacros"], Flag::Force),
    (&["-optf", "--options-file", "@"], Flag::OptionsFile),
    (&["-Xcompiler", "--compiler-options"], Flag::HostFlags),
    (&["-arch", "--gpu-architecture", "--cuda-gpu-arch", "--offload-arch"], Flag::Architecture),
    (&["-gencode", "--generate-code"], Flag::GenerateCode),
    (&["-std", "--std"], Flag::Standard),
    (&["-x", "--x"], Flag::Language),
    (&["-rdc", "--relocatable-device-code"], Flag::Relocatable),
    (&["-Xptxas", "--ptxas-options", "-Xlinker", "--linker-options", "-Xcudafe", "-Xnvlink"], Flag::Other),
];
/// The spellings whose value may follow with nothing between.
const JOINED: [&str; 8] = ["-D", "-U", "-I", "-iquote", "-isystem", "-idirafter", "-x", "@"];

/// nvcc's switches that define a macro.
const SWITCHES: [(&[&str], &str); 4] = [
    (&["-G", "--device-debug"], "__CUDACC_DEBUG__"),
    (&["-dc", "--device-c"], "__CUDACC_RDC__"),
    (&["-expt-relaxed-constexpr", "--expt-relaxed-constexpr"], "__CUDACC_RELAXED_CONSTEXPR__"),
    (
        &["-extended-lambda", "--extended-lambda", "-expt-extended-lambda", "--expt-extended-lambda"],
        "__CUDACC_EXTENDED_LAMBDA__",
    ),
];

/// Reads the database `json`, which lies in `folder`. `read` gives the text of an options file.
pub fn flags_by_file(
    json: &str,
    folder: &Path,
    read: impl Fn(&Path) -> io::Result<String>,
) -> Result<Vec<(PathBuf, FileFlags)>, serde_json::Error> {
    let entries: Vec<Entry> = serde_json::from_str(json)?;
    let flags = |entry: Entry| {
        let directory = folder.join(entry.directory);
        let words = entry.arguments.or_else(|| shlex::split(&entry.command?)).unwrap_or_default();
        (directory.join(entry.file), Command::read(&words, directory, &read))
    };
    Ok(entries.into_iter().map(flags).collect())
}

/// One command line, being read.
struct Command<'r> {
    read: &'r dyn Fn(&Path) -> io::Result<String>,
    /// nvcc takes most values as lists.
    is_nvcc: bool,
    options_files: usize,
    flags: FileFlags,
    system: Vec<PathBuf>,
    last: Vec<PathBuf>,
    /// Each as `__CUDA_ARCH__` has it, and whether it is the variant with an `a`.
    architectures: BTreeSet<(u32, bool)>,
    for_host: Vec<String>,
}

impl<'r> Command<'r> {
    fn new(directory: PathBuf, is_nvcc: bool, read: &'r dyn Fn(&Path) -> io::Result<String>) -> Self {
        Self {
            read,
            is_nvcc,
            options_files: 0,
            flags: FileFlags { directory, ..FileFlags::default() },
            system: Vec::new(),
            last: Vec::new(),
            architectures: BTreeSet::new(),
            for_host: Vec::new(),
        }
    }

    fn read(words: &[String], directory: PathBuf, read: &'r dyn Fn(&Path) -> io::Result<String>) -> FileFlags {
        // A launcher such as ccache may stand before the compiler.
        let mut programs = words.iter().take_while(|word| !word.starts_with('-'));
        let is_nvcc = programs.any(|word| word.trim_end_matches(".exe").ends_with("nvcc"));
        let mut own = Self::new(directory.clone(), is_nvcc, read);
        own.add_all(words);
        // nvcc puts what it forwards to the host compiler before its own flags.
        let mut host = Self::new(directory, false, read);
        host.add_all(&own.for_host);
        let mut flags = host.flags;
        flags.macros.extend(architecture_macros(&own.architectures).into_iter().map(MacroFlag::Define));
        flags.macros.extend(own.flags.macros);
        flags.search.quoted.extend(own.flags.search.quoted);
        flags.search.any.extend([own.flags.search.any, host.system, own.system, host.last, own.last].concat());
        flags.forced.extend(own.flags.forced);
        flags.unread.extend(own.flags.unread);
        FileFlags { is_cuda: own.flags.is_cuda, ..flags }
    }

    fn add_all(&mut self, words: &[String]) {
        // Clang's `-Xclang -include -Xclang name` is `-include name`.
        let mut words = words.iter().map(String::as_str).filter(|word| !matches!(*word, "-Xclang" | "-Xpreprocessor"));
        while let Some(word) = words.next() {
            if let Some((_, name)) = SWITCHES.iter().find(|(spellings, _)| spellings.contains(&word)) {
                self.define(name);
            } else if let Some(list) = word.strip_prefix("-Wp,") {
                self.add_all(&comma_list(list));
            } else if let Some((flag, joined)) = valued(word) {
                let value = joined.or_else(|| words.next()).unwrap_or_default();
                if self.is_nvcc {
                    comma_list(value).iter().for_each(|item| self.add(flag, item));
                } else {
                    self.add(flag, value);
                }
            }
        }
    }

    fn add(&mut self, flag: Flag, value: &str) {
        let path = self.flags.directory.join(value);
        match flag {
            Flag::Define => self.define(value),
            Flag::Undefine => self.flags.macros.push(MacroFlag::Undefine(value.to_owned())),
            Flag::Include => self.flags.search.any.push(path),
            Flag::IncludeQuoted => self.flags.search.quoted.push(path),
            Flag::IncludeSystem => self.system.push(path),
            Flag::IncludeLast => self.last.push(path),
            Flag::Force => self.flags.forced.push(value.to_owned()),
            Flag::OptionsFile => {
                self.options_files += 1;
                let text = (self.options_files <= MOST_OPTIONS_FILES).then(|| (self.read)(&path).ok()).flatten();
                match text.and_then(|text| shlex::split(&text)) {
                    Some(words) => self.add_all(&words),
                    None => self.flags.unread.push(value.to_owned()),
                }
            }
            Flag::HostFlags => self.for_host.extend(shlex::split(value).unwrap_or_default()),
            Flag::Architecture => self.architectures.extend(architecture(value)),
            Flag::GenerateCode => self.architectures.extend(value.strip_prefix("arch=").and_then(architecture)),
            Flag::Standard => self.standard(value),
            Flag::Language => self.flags.is_cuda = matches!(value, "cu" | "cuda" | "hip"),
            Flag::Relocatable if value == "true" => self.define("__CUDACC_RDC__"),
            Flag::Relocatable | Flag::Other => {}
        }
    }

    fn define(&mut self, text: &str) {
        self.flags.macros.push(MacroFlag::Define(text.to_owned()));
    }

    fn standard(&mut self, name: &str) {
        let date = match name.split_once("++").map(|(_, year)| year) {
            Some("11" | "0x") => 201103,
            Some("14" | "1y") => 201402,
            Some("20" | "2a") => 202002,
            Some("23" | "2b") => 202302,
            _ => return,
        };
        self.define(&format!("__cplusplus={date}L"));
        if date >= 202002 {
            CXX20.iter().for_each(|feature| self.define(feature));
        }
    }
}

/// The flag that a word is, and its value if the word holds that too.
fn valued(word: &str) -> Option<(Flag, Option<&str>)> {
    let spellings = VALUED.iter().flat_map(|(spellings, flag)| spellings.iter().map(move |spelling| (spelling, *flag)));
    spellings.into_iter().find_map(|(spelling, flag)| match word.strip_prefix(spelling)? {
        "" => Some((flag, None)),
        rest => {
            let value = rest.strip_prefix('=').or(JOINED.contains(spelling).then_some(rest))?;
            Some((flag, Some(value)))
        }
    })
}

/// The items of a list. A comma in double quotes, or after a backslash, is part of its item.
fn comma_list(list: &str) -> Vec<String> {
    let (mut items, mut item, mut is_quoted) = (Vec::new(), String::new(), false);
    for c in list.chars() {
        is_quoted ^= c == '"';
        if c != ',' || is_quoted {
            item.push(c);
        } else if item.ends_with('\\') {
            item.replace_range(item.len() - 1.., ",");
        } else {
            items.push(std::mem::take(&mut item));
        }
    }
    items.push(item);
    items
}

/// `sm_90a` or `compute_90a` is `(900, true)`.
fn architecture(name: &str) -> Option<(u32, bool)> {
    let version = name.strip_prefix("sm_").or(name.strip_prefix("compute_"))?;
    let number: u16 = version.trim_end_matches(char::is_alphabetic).parse().ok()?;
    Some((u32::from(number) * 10, version.ends_with('a')))
}

/// The macros of the pass for the newest architecture.
fn architecture_macros(architectures: &BTreeSet<(u32, bool)>) -> Vec<String> {
    let Some(&(newest, is_specific)) = architectures.last() else { return Vec::new() };
    let mut all: Vec<String> = architectures.iter().map(|(number, _)| number.to_string()).collect();
    all.dedup();
    let mut macros = vec![format!("__CUDA_ARCH__={newest}"), format!("__CUDA_ARCH_LIST__={}", all.join(","))];
    macros.extend(is_specific.then(|| format!("__CUDA_ARCH_FEAT_SM{}_ALL", newest / 10)));
    macros
}
