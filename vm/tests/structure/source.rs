//! A crate's modules as syntax trees, without its tests, and what the names in them refer to.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use syn::{Attribute, Item, Type, UseTree, Visibility};

/// The way from the crate's root to a module or to another item.
pub type ItemPath = Vec<String>;

pub struct Crate {
    pub modules: BTreeMap<ItemPath, Vec<Item>>,
}

/// One name that a `use` brings in, or `*`.
pub struct Import {
    pub name: String,
    pub path: Vec<String>,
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

    /// Where the module, type or trait that `path` names in `module` is defined, if in this crate.
    pub fn resolve(&self, module: &[String], path: &[String]) -> Option<ItemPath> {
        self.follow(module, path, &[])
    }

    /// `trail` holds the names that are being looked up, as imports may refer to each other.
    fn follow(&self, module: &[String], path: &[String], trail: &[ItemPath]) -> Option<ItemPath> {
        path.iter().try_fold(module.to_vec(), |here, name| match name.as_str() {
            "crate" => Some(ItemPath::new()),
            "self" => Some(here),
            "super" => Some(here.split_last()?.1.to_vec()),
            _ => self.look_up(&here, name, trail),
        })
    }

    fn look_up(&self, module: &[String], name: &str, trail: &[ItemPath]) -> Option<ItemPath> {
        let wanted = child(module, name);
        let items = self.modules.get(module).filter(|_| !trail.contains(&wanted))?;
        let trail = &[trail, std::slice::from_ref(&wanted)].concat();
        let mut globs = Vec::new();
        for item in items {
            match item {
                Item::Type(alias) if alias.ident == name => {
                    return self.follow(module, &type_path(&alias.ty)?, trail);
                }
                Item::Mod(_) | Item::Struct(_) | Item::Enum(_) | Item::Trait(_)
                    if declaration(item).is_some_and(|(_, declared)| declared == name) =>
                {
                    return Some(wanted);
                }
                _ => {}
            }
        }
        for item in items {
            let Item::Use(item) = item else { continue };
            for import in imports(&item.tree) {
                if import.name == name {
                    return self.follow(module, &import.path, trail);
                } else if import.name == "*" {
                    globs.push(child(&import.path, name));
                }
            }
        }
        globs.iter().find_map(|path| self.follow(module, path, trail))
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

pub fn type_path(of: &Type) -> Option<Vec<String>> {
    if let Type::Path(of) = of { Some(segments(&of.path)) } else { None }
}

pub fn imports(tree: &UseTree) -> Vec<Import> {
    fn below(prefix: &[String], tree: &UseTree) -> Vec<Import> {
        let (name, path) = match tree {
            UseTree::Path(step) => return below(&child(prefix, &step.ident), &step.tree),
            UseTree::Group(group) => {
                return group.items.iter().flat_map(|tree| below(prefix, tree)).collect();
            }
            UseTree::Name(last) if last.ident == "self" => {
                (prefix[prefix.len() - 1].clone(), prefix.to_vec())
            }
            UseTree::Name(last) => (last.ident.to_string(), child(prefix, &last.ident)),
            UseTree::Rename(last) => (last.rename.to_string(), child(prefix, &last.ident)),
            UseTree::Glob(_) => ("*".to_owned(), prefix.to_vec()),
        };
        vec![Import { name, path }]
    }
    below(&[], tree)
}

pub fn declaration(item: &Item) -> Option<(&Visibility, &syn::Ident)> {
    Some(match item {
        Item::Const(item) => (&item.vis, &item.ident),
        Item::Enum(item) => (&item.vis, &item.ident),
        Item::ExternCrate(item) => (&item.vis, &item.ident),
        Item::Fn(item) => (&item.vis, &item.sig.ident),
        Item::Mod(item) => (&item.vis, &item.ident),
        Item::Static(item) => (&item.vis, &item.ident),
        Item::Struct(item) => (&item.vis, &item.ident),
        Item::Trait(item) => (&item.vis, &item.ident),
        Item::Type(item) => (&item.vis, &item.ident),
        Item::Union(item) => (&item.vis, &item.ident),
        _ => return None,
    })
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
