//! A crate's modules as syntax trees, without its tests.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use syn::{Attribute, Item, UseTree};

/// The way from the crate's root to a module or to another item.
pub type ItemPath = Vec<String>;

pub struct Crate {
    pub modules: BTreeMap<ItemPath, Vec<Item>>,
}

impl Crate {
    /// The library in a folder of the workspace.
    pub fn read(package: &str) -> Crate {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(package).join("src");
        Crate::new(&fs::read_to_string(folder.join("lib.rs")).unwrap(), &folder)
    }

    /// A crate whose modules are all inline.
    pub fn parse(root: &str) -> Crate {
        Crate::new(root, Path::new(""))
    }

    fn new(root: &str, folder: &Path) -> Crate {
        let mut modules = BTreeMap::new();
        let mut pending = vec![(ItemPath::new(), syn::parse_file(root).unwrap().items)];
        while let Some((path, mut items)) = pending.pop() {
            items.retain(|item| !is_for_tests(attributes(item)));
            for item in &mut items {
                let Item::Mod(module) = item else { continue };
                let path = child(&path, &module.ident);
                let inline = module.content.take().map(|(_, items)| items);
                let items = inline.unwrap_or_else(|| read_module(&folder.join(path.join("/"))));
                pending.push((path, items));
            }
            modules.insert(path, items);
        }
        Crate { modules }
    }
}

fn read_module(stem: &Path) -> Vec<Item> {
    let text = fs::read_to_string(stem.with_extension("rs"))
        .or_else(|_| fs::read_to_string(stem.join("mod.rs")))
        .unwrap_or_else(|error| panic!("cannot read the module {}: {error}", stem.display()));
    syn::parse_file(&text).unwrap().items
}

pub fn child(parent: &[String], name: impl ToString) -> ItemPath {
    [parent, &[name.to_string()]].concat()
}

pub fn segments(path: &syn::Path) -> Vec<String> {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

/// The path of each name that a `use` brings in.
pub fn imports(tree: &UseTree) -> Vec<ItemPath> {
    fn below(prefix: &[String], tree: &UseTree) -> Vec<ItemPath> {
        match tree {
            UseTree::Path(step) => below(&child(prefix, &step.ident), &step.tree),
            UseTree::Group(group) => group.items.iter().flat_map(|it| below(prefix, it)).collect(),
            UseTree::Name(last) => vec![child(prefix, &last.ident)],
            UseTree::Rename(last) => vec![child(prefix, &last.ident)],
            UseTree::Glob(_) => vec![prefix.to_vec()],
        }
    }
    below(&[], tree)
}

pub fn attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Macro(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Static(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Trait(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        _ => &[],
    }
}

pub fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.any(|cfg| cfg.parse_args::<syn::Ident>().is_ok_and(|name| name == "test"))
}
