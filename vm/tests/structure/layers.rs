//! The runner's modules stand on each other in one direction, with the command line on top.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Item, Token};

use crate::source::{Crate, ItemPath, attributes, imports, is_for_tests, segments};

/// For each module, the siblings that it names, each with one place where it does.
type Dependencies = BTreeMap<String, BTreeMap<String, String>>;

#[test]
fn no_sibling_modules_form_a_cycle() {
    let cycles = cycles(&dependencies(&Crate::read("vm")));
    assert!(cycles.is_empty(), "modules depend on each other: {cycles:#?}");
}

#[test]
fn options_are_declared_only_by_the_command_line() {
    let strays = stray_options(&Crate::read("vm"));
    assert!(strays.is_empty(), "these modules derive clap's options; use cli/: {strays:#?}");
}

#[test]
fn a_cycle_is_found_however_its_paths_are_written() {
    let source = Crate::parse(
        r#"mod a { use crate::{b::B, d::D}; }
        mod b { mod inner { fn f() { println!("{}", super::super::c::C); } } }
        mod c { struct C(crate::a::A); fn f() { crate::d::f() } }
        mod d { #[cfg(test)] mod tests { use crate::c; } impl D { #[cfg(test)] fn f(_: crate::c::C) {} } }"#,
    );
    let expected = ["a uses b::B, b::inner uses c::C, c uses a::A"];
    assert_eq!(Vec::from_iter(cycles(&dependencies(&source))), expected);
}

#[test]
fn a_cycle_is_found_inside_a_module_too() {
    let source = Crate::parse(
        "mod run { use self::a::A; mod a { use super::b::B; } mod b { use crate::run::a::A; } }",
    );
    let expected = ["run::a uses run::b::B, run::b uses run::a::A"];
    assert_eq!(Vec::from_iter(cycles(&dependencies(&source))), expected);
}

#[test]
fn a_stray_option_struct_is_found() {
    let source = Crate::parse(
        "mod cli { mod build { #[derive(clap::Args)] struct Args; } }
        mod kernel { #[derive(Debug, Args)] struct Options; }
        mod report { #[derive(clap::ValueEnum)] enum Format {} }",
    );
    assert_eq!(stray_options(&source), ["kernel"]);
}

fn stray_options(source: &Crate) -> Vec<String> {
    let derives_options = |item: &Item| {
        let derives = attributes(item).iter().filter(|it| it.path().is_ident("derive"));
        let traits = derives.flat_map(|derive| {
            derive.parse_args_with(Punctuated::<syn::Path, Token![,]>::parse_terminated).unwrap()
        });
        let mut names = traits.filter_map(|path| segments(&path).pop());
        names.any(|name| ["Args", "Parser", "Subcommand"].contains(&name.as_str()))
    };
    let is_command_line = |module: &[String]| module.first().is_some_and(|top| top == "cli");
    let others = source.modules.iter().filter(|(module, _)| !is_command_line(module));
    let strays = others.filter(|(_, items)| items.iter().any(derives_options));
    strays.map(|(module, _)| module.join("::")).collect()
}

fn dependencies(source: &Crate) -> Dependencies {
    let mut dependencies = Dependencies::new();
    for (module, items) in &source.modules {
        let mut paths = Paths::default();
        items.iter().for_each(|item| paths.visit_item(item));
        for path in paths.0.iter().filter_map(|path| from_root(module, path)) {
            // Where the two part ways, they are in sibling modules.
            let Some(depth) = module.iter().zip(&path).position(|(own, used)| own != used) else {
                continue;
            };
            let [user, used] = [module, &path].map(|it| it[..=depth].join("::"));
            let place = format!("{} uses {}", module.join("::"), path.join("::"));
            dependencies.entry(user).or_default().entry(used).or_insert(place);
        }
    }
    dependencies
}

/// The whole of a path that `module` starts with `crate` or `super`.
fn from_root(module: &[String], path: &[String]) -> Option<ItemPath> {
    let steps_up = path.iter().take_while(|name| *name == "super").count();
    match path.first()?.as_str() {
        "crate" => Some(path[1..].to_vec()),
        "super" => {
            Some([&module[..module.len().checked_sub(steps_up)?], &path[steps_up..]].concat())
        }
        _ => None,
    }
}

/// The shortest cycle through each module that is in one, as the places that close it.
fn cycles(dependencies: &Dependencies) -> BTreeSet<String> {
    let through = |start: &String| {
        let mut seen = BTreeSet::new();
        let mut pending = VecDeque::from([(start, Vec::new())]);
        while let Some((module, way)) = pending.pop_front() {
            for (next, place) in dependencies.get(module).into_iter().flatten() {
                let mut way = [&way[..], &[place.as_str()]].concat();
                if next == start {
                    way.sort();
                    return Some(way.join(", "));
                } else if seen.insert(next) {
                    pending.push_back((next, way));
                }
            }
        }
        None
    };
    dependencies.keys().filter_map(through).collect()
}

/// Every path that is written outside of tests.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Visit<'_> for Paths {
    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(segments(path));
        visit::visit_path(self, path);
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.0.extend(imports(&item.tree));
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if !is_for_tests(&function.attrs) {
            visit::visit_impl_item_fn(self, function);
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        let arguments = call.parse_body_with(Punctuated::<syn::Expr, Token![,]>::parse_terminated);
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
    }
}
