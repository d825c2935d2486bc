//! A loaded object's `.bss`, shared with its programs through a mapping.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use libbpf_rs::MapCore;
use libbpf_rs::btf::types::{DataSec, Var};

use crate::mapping::Mapping;

/// Data that BPF programs and tests exchange.
///
/// # Safety
///
/// Every bit pattern must be a valid value, as it is for C structs of integers.
pub unsafe trait Plain: Copy {}

macro_rules! plain_integers {
    ($($integer:ty),*) => {$(
        // SAFETY: every bit pattern is an integer.
        unsafe impl Plain for $integer {}
    )*};
}
plain_integers!(u8, u16, u32, u64, i32, i64);

// SAFETY: an array has no bits but those of its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

#[derive(Default)]
pub(crate) struct Globals {
    /// Absent if the object has no such variables.
    memory: Option<Mapping>,
    places: HashMap<String, Range<usize>>,
}

impl Globals {
    pub fn map(object: &libbpf_rs::Object) -> Result<Self> {
        let is_bss = |map: &libbpf_rs::Map| map.name().to_string_lossy().ends_with(".bss");
        let Some(map) = object.maps().find(is_bss) else { return Ok(Self::default()) };
        let btf = object.btf()?.context("the object has no BTF")?;
        let section: DataSec = btf.type_by_name(".bss").context("BTF does not describe .bss")?;
        let mut places = HashMap::new();
        for entry in section.iter() {
            let name = btf.type_by_id::<Var>(entry.ty).and_then(|variable| variable.name());
            let name = name.context("a variable in .bss has no name")?.to_string_lossy();
            let start = entry.offset as usize;
            places.insert(name.into_owned(), start..start + entry.size);
        }
        let memory = Mapping::shared(&map, map.value_size() as usize).context("cannot map .bss")?;
        Ok(Self { memory: Some(memory), places })
    }

    pub fn get<T: Plain>(&self, name: &str) -> Result<T> {
        // SAFETY: the pointer is aligned and in bounds, and any bits are a `T`.
        Ok(unsafe { self.variable::<T>(name)?.read_volatile() })
    }

    pub fn set<T: Plain>(&self, name: &str, value: T) -> Result<()> {
        // SAFETY: the pointer is aligned and in bounds, and no reference to the mapping exists.
        unsafe { self.variable::<T>(name)?.write_volatile(value) };
        Ok(())
    }

    pub fn get_array<T: Plain>(&self, name: &str, count: usize) -> Result<Vec<T>> {
        let (memory, place) = self.find(name)?;
        let size = size_of::<T>();
        ensure!(place.len().is_multiple_of(size), "{name} is no array of {size}-byte elements");
        let capacity = place.len() / size;
        ensure!(count <= capacity, "{name} has room for {capacity} elements, not {count}");
        // SAFETY: the pointer is aligned and in bounds, and any bits are a `T`.
        let element = |index| unsafe { memory.at::<T>(place.start + index * size).read() };
        Ok((0..count).map(element).collect())
    }

    fn variable<T>(&self, name: &str) -> Result<*mut T> {
        let (memory, place) = self.find(name)?;
        let size = size_of::<T>();
        ensure!(place.len() == size, "{name} has {} bytes, not {size}", place.len());
        Ok(memory.at(place.start))
    }

    fn find(&self, name: &str) -> Result<(&Mapping, &Range<usize>)> {
        let found = self.memory.as_ref().zip(self.places.get(name));
        found.with_context(|| format!("there is no variable {name} in .bss"))
    }
}
