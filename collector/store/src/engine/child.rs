//! The hidden `engine` subcommand: this process becomes ClickHouse.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;

use anyhow::{Context, bail};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::confine;

type QueryCmdline = unsafe extern "C" fn(c_int, *mut *mut c_char) -> *mut c_void;
type ResultError = unsafe extern "C" fn(*mut c_void) -> *const c_char;

unsafe extern "C" {
    safe fn _exit(status: c_int) -> !;
    fn dup2(from: c_int, to: c_int) -> c_int;
}

/// The library serves only while a query runs, so the last one never ends. HTTP is opened last,
/// since an answer there is taken to mean that the engine is up.
const SERVE: &str = "SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP; \
                     SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size=1 FORMAT Null";

/// Unless it is interactive, this engine aborts on any exception in a connection's thread: a client
/// that resets its socket, or gives a wrong password over the native protocol. The other flags keep
/// it off the user's own terminal and history. ClickHouse's pull request 115715 mends the cause.
const INTERACTIVE: [&str; 5] = [
    "--interactive",
    "--progress=off",
    "--progress-table=off",
    "--disable_suggestion",
    "--history_file=/dev/null",
];

/// The engine is interactive only if its input is a terminal, so it gets one that nobody types on.
fn read_from_a_terminal() -> std::io::Result<()> {
    let terminal = File::options().write(true).open("/dev/ptmx")?;
    // SAFETY: both descriptors are open, and nothing in this process reads stdin.
    match unsafe { dup2(terminal.as_raw_fd(), std::io::stdin().as_raw_fd()) } {
        -1 => Err(std::io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Inserts are synced, and running the engine's destructors under its live threads would crash it.
pub(super) fn end(status: c_int) -> ! {
    _exit(status)
}

fn load(path: &Path) -> anyhow::Result<(QueryCmdline, ResultError)> {
    // SAFETY: the two functions have these signatures in chdb.h, and the library is never unloaded.
    unsafe {
        let library = Library::open(Some(path), RTLD_NOW | RTLD_LOCAL)?;
        let query = *library.get::<QueryCmdline>(b"chdb_query_cmdline")?;
        let error_of = *library.get::<ResultError>(b"chdb_result_error")?;
        let _handle = library.into_raw();
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        super::writes::check_those_of(_handle).context("its writes cannot be checked")?;
        #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
        tracing::warn!("on this system a full disk can damage the embedded ClickHouse's data");
        Ok((query, error_of))
    }
}

/// Returns only if the engine fails.
pub fn run(library: &Path, folder: &Path) -> anyhow::Result<()> {
    let (query, error_of) =
        load(library).with_context(|| format!("cannot load {}", library.display()))?;
    let (statements, _pipe) = confine::without_working_directory(folder, SERVE)
        .context("cannot make the engine's working directory")?;
    let mut lifeline = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let mut arguments = vec![
        "clickhouse".to_owned(),
        format!("--config-file={}", folder.join("config.xml").display()),
        format!("--path={}", folder.join("db").display()),
        format!("--queries-file={}", statements.display()),
    ];
    match read_from_a_terminal() {
        Ok(()) => arguments.extend(INTERACTIVE.map(str::to_owned)),
        Err(error) => {
            tracing::warn!("a client's broken connection may end the engine: /dev/ptmx: {error}")
        }
    }
    if !confine::to_its_folder(library, folder).context("cannot confine the engine")? {
        tracing::warn!("the engine is not confined to its folder, which needs Linux's Landlock");
    }
    // The collector holds the other end of stdin, so the engine never outlives it.
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut lifeline, &mut std::io::sink());
        end(0);
    });
    let arguments = arguments.into_iter().map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let mut argv: Vec<*mut c_char> =
        arguments.iter().map(|argument| argument.as_ptr().cast_mut()).collect();
    argv.push(std::ptr::null_mut());

    // SAFETY: `argv` outlives the call.
    let error = unsafe {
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
