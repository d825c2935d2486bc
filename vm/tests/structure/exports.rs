//! New code is not exported, as whatever a release exports must be kept for ever.
//!
//! The `released` tests show the converse: that all which was exported still is.

use std::collections::BTreeSet;

use syn::{ImplItem, Item, TraitItem, Visibility};

use crate::source::{Crate, attributes, child, declaration, imports, is_for_tests, type_path};

/// The binary is a crate of its own, and needs one way in.
const ENTRY_POINT: [&str; 2] = ["cli", "cli::main"];

#[test]
fn the_runner_exports_nothing_new() {
    assert_exports_only("vm", include_str!("released-vm.txt").lines().chain(ENTRY_POINT));
}

#[test]
fn the_protocol_exports_nothing_new() {
    assert_exports_only("protocol", include_str!("released-protocol.txt").lines());
}

#[test]
fn an_export_is_found_by_every_route_and_nothing_else_is() {
    let source = Crate::parse(
        "pub mod open {
            pub use crate::compat::{Moved as Renamed, inner::*};
            pub(crate) use crate::compat::Internal;
            pub type Alias = crate::compat::Choice;
            pub(crate) fn internal() {}
            #[cfg(test)] pub fn fixture() {}
        }
        mod compat {
            pub struct Moved { pub shown: u8, hidden: u8 }
            pub enum Choice { One }
            pub struct Internal;
            impl Internal { pub fn unreachable() {} }
            pub mod inner { pub trait Globbed { fn required(); } }
        }
        mod elsewhere {
            use super::open::*;
            impl Renamed { pub fn added() {} pub(crate) fn internal() {} }
            #[macro_export] macro_rules! leaked { () => {} }
        }",
    );
    let expected = [
        "leaked",
        "open",
        "open::Alias",
        "open::Alias::One",
        "open::Globbed",
        "open::Globbed::required",
        "open::Renamed",
        "open::Renamed::added",
        "open::Renamed::shown",
    ];
    assert_eq!(Vec::from_iter(exports(&source)), expected);
}

fn assert_exports_only<'a>(package: &str, allowed: impl Iterator<Item = &'a str>) {
    let mut new = exports(&Crate::read(package));
    for name in allowed {
        new.remove(name);
    }
    assert!(new.is_empty(), "{package}/ exports new items; make them `pub(crate)`: {new:#?}");
}

/// Every path that another crate can write, down to fields, variants and methods.
fn exports(source: &Crate) -> BTreeSet<String> {
    let macros = source.modules.values().flatten().filter_map(|item| {
        let Item::Macro(definition) = item else { return None };
        let is_exported = attributes(item).iter().any(|it| it.path().is_ident("macro_export"));
        definition.ident.as_ref().filter(|_| is_exported).map(ToString::to_string)
    });
    macros.chain(exports_below(source, &[])).collect()
}

fn exports_below(source: &Crate, definition: &[String]) -> Vec<String> {
    let Some(items) = source.modules.get(definition) else { return members(source, definition) };
    let below = |path: &[String]| {
        source.resolve(definition, path).map(|target| exports_below(source, &target))
    };
    let mut found = Vec::new();
    let mut add = |name: String, below: Option<Vec<String>>| match below {
        Some(names) if name == "*" => found.extend(names),
        _ => {
            found.extend(below.iter().flatten().map(|member| format!("{name}::{member}")));
            found.push(name);
        }
    };
    for item in items {
        match (item, declaration(item)) {
            (Item::Use(item), _) if is_public(&item.vis) => {
                imports(&item.tree).into_iter().for_each(|it| add(it.name, below(&it.path)));
            }
            // A function may share its name with a private module.
            (Item::Fn(_), Some((visibility, name))) if is_public(visibility) => {
                add(name.to_string(), None);
            }
            (_, Some((visibility, name))) if is_public(visibility) => {
                add(name.to_string(), below(&[name.to_string()]));
            }
            _ => {}
        }
    }
    found
}

/// What a type or trait shows, in its definition and in an `impl` anywhere in the crate.
fn members(source: &Crate, definition: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    for (module, items) in &source.modules {
        for item in items {
            if declaration(item).is_some_and(|(_, name)| child(module, name) == definition) {
                names.extend(declared_members(item));
            } else if let Item::Impl(block) = item
                && let Some(path) = type_path(&block.self_ty).filter(|_| block.trait_.is_none())
                && source.resolve(module, &path).is_some_and(|target| target == definition)
            {
                names.extend(block.items.iter().filter_map(public_member));
            }
        }
    }
    names
}

fn declared_members(item: &Item) -> Vec<String> {
    match item {
        Item::Struct(item) => {
            let fields = item.fields.iter().zip(0..).filter(|(field, _)| is_public(&field.vis));
            let name = |(field, index): (&syn::Field, usize)| {
                field.ident.as_ref().map_or(index.to_string(), ToString::to_string)
            };
            fields.map(name).collect()
        }
        Item::Enum(item) => item.variants.iter().map(|variant| variant.ident.to_string()).collect(),
        Item::Trait(item) => {
            let name = |member: &TraitItem| match member {
                TraitItem::Const(member) => Some(member.ident.to_string()),
                TraitItem::Fn(member) => Some(member.sig.ident.to_string()),
                TraitItem::Type(member) => Some(member.ident.to_string()),
                _ => None,
            };
            item.items.iter().filter_map(name).collect()
        }
        _ => Vec::new(),
    }
}

fn public_member(member: &ImplItem) -> Option<String> {
    let (attributes, visibility, name) = match member {
        ImplItem::Const(member) => (&member.attrs, &member.vis, &member.ident),
        ImplItem::Fn(member) => (&member.attrs, &member.vis, &member.sig.ident),
        _ => return None,
    };
    (is_public(visibility) && !is_for_tests(attributes)).then(|| name.to_string())
}

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}
