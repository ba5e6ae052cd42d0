//! What each kind of page says. How it looks is in the theme's templates.

mod file;
mod function;
mod kernel;
mod overview;

/// The addresses that every site has.
pub const FIXED: [&str; 6] =
    ["index.html", "kernels.html", "programs.html", "files.html", "notation.html", "search-index.js"];
/// How many entries a list of functions shows.
const MOST_LISTED: usize = 200;
