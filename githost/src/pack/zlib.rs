//! Compression of whole buffers, with one reusable coder a thread.

use std::cell::RefCell;
use std::thread::LocalKey;

use libdeflater::{CompressionLvl, Compressor, Decompressor};

/// No deflate stream expands by more than this factor.
const MAX_EXPANSION: usize = 1032;

thread_local! {
    static COMPRESSOR: RefCell<Compressor> = compressor(1);
    static TIGHT: RefCell<Compressor> = compressor(6);
    static STORER: RefCell<Compressor> = compressor(0);
    static DECOMPRESSOR: RefCell<Decompressor> = RefCell::new(Decompressor::new());
}

fn compressor(level: i32) -> RefCell<Compressor> {
    RefCell::new(Compressor::new(CompressionLvl::new(level).expect("levels run from 0 to 12")))
}

/// Appends `data` to `out` as a zlib stream.
pub fn deflate(data: &[u8], out: &mut Vec<u8>) {
    /// Anything shorter is mostly an object id, and setting up costs more than all the rest.
    const WORTH_COMPRESSING: usize = 128;
    deflate_with(if data.len() < WORTH_COMPRESSING { &STORER } else { &COMPRESSOR }, data, out);
}

/// As [`deflate`], at git's own level.
pub fn deflate_tightly(data: &[u8], out: &mut Vec<u8>) {
    deflate_with(&TIGHT, data, out);
}

fn deflate_with(coder: &'static LocalKey<RefCell<Compressor>>, data: &[u8], out: &mut Vec<u8>) {
    coder.with_borrow_mut(|compressor| {
        let start = out.len();
        out.resize(start + compressor.zlib_compress_bound(data.len()), 0);
        let len = compressor.zlib_compress(data, &mut out[start..]).expect("the bound always suffices");
        out.truncate(start + len);
    });
}

pub fn gzip(data: &[u8]) -> Vec<u8> {
    COMPRESSOR.with_borrow_mut(|compressor| {
        let mut out = vec![0; compressor.gzip_compress_bound(data.len())];
        let len = compressor.gzip_compress(data, &mut out).expect("the bound always suffices");
        out.truncate(len);
        out
    })
}

/// Inflates the zlib stream at the start of `stream`, if it holds exactly `size` bytes.
pub fn inflate(stream: &[u8], size: usize) -> Option<Vec<u8>> {
    if size / MAX_EXPANSION > stream.len() {
        return None;
    }
    let mut data = vec![0; size];
    let len = DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.zlib_decompress(stream, &mut data));
    (len == Ok(size)).then_some(data)
}
