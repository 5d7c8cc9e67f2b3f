//! The hidden `engine` subcommand: this process becomes ClickHouse.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;

use anyhow::{Context, bail};

type QueryCmdline = unsafe extern "C" fn(c_int, *mut *mut c_char) -> *mut c_void;
type ResultError = unsafe extern "C" fn(*mut c_void) -> *const c_char;

unsafe extern "C" {
    safe fn _exit(status: c_int) -> !;
}

/// The library serves only while a query runs, so the last one never ends.
const SERVE: &str = "SYSTEM START LISTEN HTTP; SYSTEM START LISTEN TCP; \
                     SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size=1 FORMAT Null";

/// Returns only if the engine fails.
pub fn run(library: &Path, folder: &Path) -> anyhow::Result<()> {
    // The collector holds the other end of stdin, so the engine never outlives it. Inserts are
    // synced, and running the engine's destructors under its live threads would crash it.
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        _exit(0);
    });
    let arguments = [
        "clickhouse".to_owned(),
        format!("--config-file={}", folder.join("config.xml").display()),
        format!("--path={}", folder.join("db").display()),
        format!("--query={SERVE}"),
    ];
    let arguments = arguments.map(CString::new).into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut argv: Vec<*mut c_char> =
        arguments.iter().map(|argument| argument.as_ptr().cast_mut()).collect();
    argv.push(std::ptr::null_mut());

    // SAFETY: the two functions have these signatures in chdb.h, `argv` outlives the call, and the
    // library is never unloaded.
    let error = unsafe {
        let library = libloading::Library::new(library)
            .with_context(|| format!("cannot load {}", library.display()))?;
        let library = Box::leak(Box::new(library));
        let query = library.get::<QueryCmdline>(b"chdb_query_cmdline")?;
        let error_of = library.get::<ResultError>(b"chdb_result_error")?;
        let result = query(arguments.len() as c_int, argv.as_mut_ptr());
        let error = if result.is_null() { std::ptr::null() } else { error_of(result) };
        if error.is_null() {
            "no reason given".into()
        } else {
            CStr::from_ptr(error).to_string_lossy()
        }
    };
    bail!("the engine stopped: {error}")
}
