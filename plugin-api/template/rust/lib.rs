//! An annb plugin that scans every row. sdk/ann/plugin.h has the rules of each call.
mod ann;

use ann::{Description, Id, Message, Plugin, Rows, Setup, Status, Vectors};
use std::{mem::size_of, ptr::null, slice};

#[derive(Default)]
pub struct Index {
    vectors: Vec<f32>,
    ids: Vec<Id>,
}

impl Index {
    fn search(&self, target: &[f32], answer: &mut [Id]) {
        let distance = |row: &[f32]| row.iter().zip(target).map(|(a, b)| (a - b) * (a - b)).sum();
        let distances = self.vectors.chunks(target.len()).map(distance);
        let mut ranked: Vec<(f32, &Id)> = distances.zip(&self.ids).collect();
        ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        for (place, (_, id)) in answer.iter_mut().zip(ranked) {
            *place = *id;
        }
    }
}

unsafe extern "C" fn create(_: &Setup, index: *mut *mut Index, error: &mut Message) -> Status {
    ann::guard(error, || *index = Box::into_raw(Box::default()))
}

unsafe extern "C" fn destroy(index: *mut Index) {
    drop(Box::from_raw(index));
}

/// The rows are gone when this returns, so it copies them.
unsafe extern "C" fn fit(index: &mut Index, rows: &Rows, error: &mut Message) -> Status {
    ann::guard(error, || {
        let vectors = &*rows.vectors;
        index.vectors = vectors.floats().to_vec();
        index.ids = slice::from_raw_parts(rows.ids, vectors.count as usize).to_vec();
    })
}

unsafe extern "C" fn query(
    index: &Index,
    queries: &Vectors,
    k: u32,
    ids: *mut Id,
    error: &mut Message,
) -> Status {
    let answer = slice::from_raw_parts_mut(ids, k as usize);
    ann::guard(error, || index.search(queries.floats(), answer))
}

static DESCRIPTION: Description = Description {
    size: size_of::<Description>() as u32,
    flags: 0,
    name: b"my_index\0".as_ptr(),
    version: null(),
    family: null(),
    metrics: ann::EUCLIDEAN,
    elements: ann::F32,
};

static PLUGIN: Plugin<Index> = Plugin {
    size: size_of::<Plugin<Index>>() as u32,
    abi_version: ann::ABI_VERSION,
    description: &DESCRIPTION,
    create,
    destroy,
    fit,
    query,
};

#[no_mangle]
pub extern "C" fn ann_plugin_entry() -> &'static Plugin<Index> {
    &PLUGIN
}
