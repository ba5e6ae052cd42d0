//! Tests of the `cudoc` program, as users call it.

mod adoption;
mod comments;
mod cute;
mod diff;
mod driver;
mod examples;
mod exports;
mod figures;
mod files;
mod findings;
mod graph;
mod half_edited;
mod launchers;
mod libraries;
mod limits;
mod manual;
mod meaning;
mod noise;
mod pipelines;
mod preprocessor;
mod ptx;
mod publishing;
mod released;
mod site;
mod traces;
mod way_in;
