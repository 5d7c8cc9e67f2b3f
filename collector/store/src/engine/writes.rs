//! Keeps the engine from committing a file that it could not write.
//!
//! chDB's copy of `WriteBufferFromFileDescriptor::nextImpl` passes over a failed `write`, where
//! ClickHouse throws. On a full disk an insert is then acknowledged, or a merge replaces its good
//! sources, with files that are cut short. So the library's calls of `write` are led through here.
//! A failure that lasts ends the engine, which loses nothing: the unfinished part is dropped at the
//! next start, and the journal still has its rows.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};
use std::io;
use std::time::{Duration, Instant};

use anyhow::ensure;

/// Long enough for another program's passing need of space.
const PATIENCE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(20);

/// The start of `struct link_map` in `link.h`.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *const c_char,
    /// Tags and values, up to a tag of 0.
    dynamic: *const [usize; 2],
}

const DT_PLTRELSZ: usize = 2;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_RELACOUNT: usize = 0x6fff_fff9;

/// Replaces each address of `write` that the loader has put in the library.
///
/// # Safety
/// `handle` is from `dlopen` with `RTLD_NOW`, and no thread is running in the library.
pub unsafe fn check_those_of(handle: *mut c_void) -> anyhow::Result<()> {
    let mut map: *const LinkMap = std::ptr::null();
    let mut replaced = 0;
    // SAFETY: these are the tables that the loader has just applied, with addresses that glibc has
    // made absolute. Each entry names a word of the library's own mapping.
    unsafe {
        let found = libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
        ensure!(found == 0, "the loader does not know it");
        let value_of = |wanted: usize| {
            let entries = (0..).map(|index| *(*map).dynamic.add(index));
            let mut entries = entries.take_while(|[tag, _]| *tag != 0);
            entries.find(|[tag, _]| *tag == wanted).map_or(0, |[_, value]| value)
        };
        let page_size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        // The leading entries of the first table name no symbol, and are nearly all of it.
        let tables = [(DT_RELA, DT_RELASZ, value_of(DT_RELACOUNT)), (DT_JMPREL, DT_PLTRELSZ, 0)];
        for (table, size, skipped) in tables {
            let entries = value_of(table) as *const libc::Elf64_Rela;
            for index in skipped..value_of(size) / size_of::<libc::Elf64_Rela>() {
                let slot = ((*map).base + (*entries.add(index)).r_offset as usize) as *mut usize;
                if !slot.is_aligned() || *slot != libc::write as *const () as usize {
                    continue;
                }
                let page = (slot as usize & !(page_size - 1)) as *mut c_void;
                let opened = libc::mprotect(page, page_size, libc::PROT_READ | libc::PROT_WRITE);
                ensure!(opened == 0, io::Error::last_os_error());
                *slot = checked_write as *const () as usize;
                replaced += 1;
            }
        }
    }
    ensure!(replaced > 0, "it does not import `write`");
    // SAFETY: no handler is involved. A limit on file size then fails a write as a full disk does.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    Ok(())
}

unsafe extern "C" fn checked_write(file: c_int, bytes: *const c_void, count: usize) -> isize {
    let mut first_failure = None;
    loop {
        // SAFETY: the caller's arguments are passed on as they are, and errno is this thread's own.
        let error = unsafe {
            let written = libc::write(file, bytes, count);
            let error = *libc::__errno_location();
            if written >= 0 {
                return written;
            }
            if error == libc::EINTR || !holds_data(file) {
                *libc::__errno_location() = error;
                return written;
            }
            io::Error::from_raw_os_error(error)
        };
        if first_failure.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            // The log may be on the full disk, so the status alone must say why.
            let _ = io::Write::write_all(&mut io::stderr(), format!("{error}\n").as_bytes());
            super::child::end(super::CANNOT_WRITE);
        }
        std::thread::sleep(RETRY);
    }
}

/// Without its `status` file or its log the engine can still answer queries on a full disk.
fn holds_data(file: c_int) -> bool {
    // SAFETY: all zeroes is a valid `stat`, which `fstat` only fills in. This comes first because
    // signal handlers write to pipes, and may not allocate.
    let is_regular = unsafe {
        let mut facts: libc::stat = std::mem::zeroed();
        libc::fstat(file, &raw mut facts) == 0 && facts.st_mode & libc::S_IFMT == libc::S_IFREG
    };
    is_regular
        && file != libc::STDERR_FILENO
        && !std::fs::read_link(format!("/proc/self/fd/{file}")).is_ok_and(|path| {
            path.ends_with("db/status")
                || path.extension().is_some_and(|it| it == "log")
                || path.starts_with("/proc")
                || path.starts_with("/sys")
        })
}
