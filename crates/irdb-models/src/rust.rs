//! The parts of Rust's standard library that are compiled ahead of time.
//!
//! The two manglings spell a method differently, and either may hold generic arguments. So a name is
//! first reduced to its owner and its method:
//!
//! ```text
//! alloc::raw_vec::RawVec<T,A>::grow_one          RawVec  grow_one
//! <alloc::raw_vec::RawVec<u8>>::grow_one         RawVec  grow_one
//! alloc::str::<impl str>::to_lowercase           str     to_lowercase
//! ```

use irdb_ir::names::without_generics;
use irdb_ir::{Callback, Model};

use crate::{ALLOCATES, allocates_if, is_among, sized};

/// Where `write_str` is in the vtable of `fmt::Write` on a 64-bit target: after the destructor, the
/// size and the alignment.
const FIRST_METHOD: i32 = 24;

/// The methods by which a `Formatter` hands text to its writer.
const WRITING: &str = "write_str write_char write_fmt pad pad_integral";

/// Methods that allocate whatever they belong to.
const ANYWHERE: &str = "to_owned to_string spec_to_string to_vec into_owned to_path_buf
    to_os_string to_string_lossy format_inner with_capacity with_capacity_in reserve reserve_exact
    try_reserve try_reserve_exact reserve_rehash grow_one grow_amortized grow_exact finish_grow
    do_reserve_and_handle try_allocate_in allocate_in reserve_for_push exchange_malloc
    box_new_uninit shrink_to_fit into_boxed_slice into_boxed_str read_to_end read_to_string
    read_line read_until default_read_to_end";

/// Types that own heap memory, and the methods by which they get it.
const CONTAINERS: &str = "String Vec VecDeque BinaryHeap LinkedList HashMap HashSet BTreeMap
    BTreeSet RawTable OsString PathBuf CString Buf Wtf8Buf Cow";
const GROWING: &str = "clone clone_from push push_str push_back push_front _push push_slice insert
    insert_str insert_bytes extend extend_from_slice extend_from_within spec_extend append
    append_elements resize split_off replace_range from_iter from_utf8_lossy from_utf16
    from_utf16_lossy write write_all write_str write_char write_fmt add add_assign to_mut grow
    _set_extension _set_file_name _from_vec_unchecked spec_new_impl";

/// The other functions, by their type or module.
const BY_OWNER: &[(&str, &str)] = &[
    (
        "str",
        "to_lowercase to_uppercase to_ascii_lowercase to_ascii_uppercase repeat replace
        replacen join_generic_copy spec_new_impl",
    ),
    ("slice", "repeat concat join to_ascii_lowercase to_ascii_uppercase spec_new_impl"),
    ("fmt", "format"),
    ("Box", "new clone from"),
    ("Rc", "new from allocate_for_layout allocate_for_slice copy_from_slice"),
    ("Arc", "new from allocate_for_layout allocate_for_slice copy_from_slice"),
    ("RawVecInner", "shrink shrink_unchecked"),
    ("RawTableInner", "fallible_with_capacity new_uninitialized"),
    (
        "Global",
        "alloc_impl alloc_impl_runtime grow_impl grow_impl_runtime allocate allocate_zeroed",
    ),
    ("Error", "new _new other"),
    ("Path", "_join _with_extension _with_file_name canonicalize read_dir read_link"),
    ("DirEntry", "path file_name"),
    ("ReadDir", "next"),
    ("fs", "read read_dir readdir read_link readlink canonicalize remove_dir_all"),
    ("env", "args args_os vars vars_os _var _var_os current_dir current_exe home_dir temp_dir"),
    ("Command", "new arg cwd spawn output status"),
    ("CommandEnv", "set remove"),
    ("Thread", "new new_unnamed"),
    ("Context", "new"),
    ("Backtrace", "capture force_capture create"),
    ("stdio", "stdin"),
];

/// The entry points of the global allocator. Older compilers did not mangle them.
pub fn allocator(name: &str) -> Option<Model> {
    match name {
        "__rust_alloc" | "__rust_alloc_zeroed" | "__rdl_alloc" | "__rdl_alloc_zeroed" => {
            Some(sized(0))
        }
        "__rust_realloc" | "__rdl_realloc" => Some(sized(3)),
        _ => None,
    }
}

pub fn rule(demangled: &str) -> Option<Model> {
    let Path { owner, method, implemented } = Path::of(demangled)?;
    if let Some(found) = allocator(&method) {
        return Some(found);
    }
    let writes = |argument| {
        let method = Callback::Method { argument, offset: FIRST_METHOD, name: "write_str" };
        Some(Model { callback: Some(method), ..Model::UNKNOWN })
    };
    if demangled == "core::fmt::write" {
        return writes(Some(1));
    }
    let is_formatting_trait = method == "fmt" && implemented.starts_with("core::fmt::");
    if is_formatting_trait || owner == "core::fmt::Formatter" && is_among(&method, WRITING) {
        return writes(None);
    }
    if is_among(&method, ANYWHERE) {
        return Some(ALLOCATES);
    }
    let is_standard = !owner.contains("::")
        || ["alloc::", "std::", "hashbrown::"].iter().any(|root| owner.starts_with(root));
    if !is_standard {
        return None;
    }
    let owner = owner.rsplit("::").next()?;
    if is_among(owner, CONTAINERS) {
        // From an owned value, `from` only takes its memory over.
        let copies = method == "from" && implemented.contains("From<&") && owner != "Cow";
        return allocates_if(copies || is_among(&method, GROWING));
    }
    allocates_if(BY_OWNER.iter().any(|&(name, list)| name == owner && is_among(&method, list)))
}

struct Path<'n> {
    /// The type or module, with its path and without generic arguments.
    owner: String,
    method: String,
    /// The trait, as it is written, or nothing.
    implemented: &'n str,
}

impl<'n> Path<'n> {
    fn of(name: &'n str) -> Option<Path<'n>> {
        let qualified = if name.starts_with('<') { Some(0) } else { name.find("<impl ") };
        let Some(start) = qualified else {
            let plain = without_generics(name);
            // `fs::read::inner` does the work of `fs::read`.
            let plain = plain.trim_end_matches("::").trim_end_matches("::inner");
            let (owner, method) = plain.rsplit_once("::")?;
            return Some(Path { owner: owner.into(), method: method.into(), implemented: "" });
        };
        let end = start + group_len(&name[start..])?;
        let inside = &name[start + 1..end - 1];
        let (ty, implemented) = match inside.strip_prefix("impl ") {
            Some(rest) => rest.split_once(" for ").map_or((rest, ""), |(of, ty)| (ty, of)),
            None => inside.rsplit_once(" as ").unwrap_or((inside, "")),
        };
        let ty = ty.trim_start_matches("&mut ").trim_start_matches('&');
        let owner = if ty.starts_with('[') { "slice".into() } else { without_generics(ty) };
        let rest = without_generics(&name[end..]);
        let method = rest.trim_end_matches("::").rsplit("::").next()?.into();
        Some(Path { owner, method, implemented })
    }
}

/// The length of the `<..>` that `text` starts with.
fn group_len(text: &str) -> Option<usize> {
    let mut depth = 0usize;
    for (at, byte) in text.bytes().enumerate() {
        if byte == b'<' {
            depth += 1;
        } else if byte == b'>' && !text[..at].ends_with('-') {
            depth -= 1;
            if depth == 0 {
                return Some(at + 1);
            }
        }
    }
    None
}
