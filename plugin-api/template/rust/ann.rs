//! The part of annb's ABI that a small plugin needs. The C headers in sdk/ann/ are the
//! specification. A struct that starts with `size` may end early, as these do: to use a later
//! field, append the fields up to it.
#![allow(dead_code)]

use std::ffi::c_void;
use std::panic::{catch_unwind, AssertUnwindSafe};

pub type Status = i32;
pub type Id = i64;

pub const ABI_VERSION: u32 = 1;
pub const OK: Status = 0;
pub const FAILED: Status = 1;
pub const EUCLIDEAN: u32 = 0x01;
pub const ANGULAR: u32 = 0x02;
pub const IP: u32 = 0x04;
pub const F32: u32 = 0x01;

#[repr(C)]
pub struct Message {
    pub text: [u8; 4096],
}

#[repr(C)]
pub struct Setup {
    pub size: u32,
    pub metric: u32,
    pub element: u32,
    pub dimension: u32,
    pub row_count: u64,
}

#[repr(C)]
pub struct Vectors {
    pub size: u32,
    pub element: u32,
    pub count: u64,
    pub dimension: u32,
    pub row_bytes: u32,
    pub data: *const c_void,
}

impl Vectors {
    /// All rows, one after the other. For the element `F32` only.
    pub unsafe fn floats(&self) -> &[f32] {
        let length = self.count as usize * self.dimension as usize;
        std::slice::from_raw_parts(self.data.cast(), length)
    }
}

#[repr(C)]
pub struct Rows {
    pub size: u32,
    pub column_count: u32,
    pub vectors: *const Vectors,
    pub ids: *const Id,
}

/// Its texts end with a zero byte.
#[repr(C)]
pub struct Description {
    pub size: u32,
    pub flags: u32,
    pub name: *const u8,
    pub version: *const u8,
    pub family: *const u8,
    pub metrics: u32,
    pub elements: u32,
}

// It never changes, and points to literals.
unsafe impl Sync for Description {}

#[repr(C)]
pub struct Plugin<Index> {
    pub size: u32,
    pub abi_version: u32,
    pub description: &'static Description,
    pub create: unsafe extern "C" fn(&Setup, *mut *mut Index, &mut Message) -> Status,
    pub destroy: unsafe extern "C" fn(*mut Index),
    pub fit: unsafe extern "C" fn(&mut Index, &Rows, &mut Message) -> Status,
    pub query: unsafe extern "C" fn(&Index, &Vectors, u32, *mut Id, &mut Message) -> Status,
}

/// Runs the body of a call. No panic may cross into the host, so it becomes the call's error.
pub fn guard(error: &mut Message, body: impl FnOnce()) -> Status {
    let panic = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(()) => return OK,
        Err(panic) => panic,
    };
    let cause = (panic.downcast_ref::<String>().map(String::as_str))
        .or_else(|| panic.downcast_ref::<&str>().copied())
        .unwrap_or("the plugin panicked");
    let length = cause.len().min(error.text.len() - 1);
    error.text[..length].copy_from_slice(&cause.as_bytes()[..length]);
    error.text[length] = 0;
    FAILED
}
