//! What is known of the standard library's frozen types, which a module uses without declaring them.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standard {
    Trivial,
    /// Holds a reference, whatever its generic arguments are.
    Counted,
    /// Holds its generic arguments, and nothing else that needs cleanup.
    Wrapper,
    /// Holds its generic arguments, and perhaps their associated types.
    Adapter,
}

impl Standard {
    pub fn named(path: &str) -> Option<Self> {
        let stem = path.strip_prefix("Swift.").unwrap_or(path);
        let stem = stem.trim_end_matches(|c: char| c.is_ascii_digit());
        Some(match stem {
            "Int"
            | "UInt"
            | "Float"
            | "Double"
            | "Bool"
            | "Never"
            | "Void"
            | "Hasher"
            | "StaticString"
            | "ObjectIdentifier"
            | "OpaquePointer"
            | "Unmanaged"
            | "Unicode.Scalar"
            | "UnicodeScalar"
            | "String.Index"
            | "Substring.Index"
            | "UnsafePointer"
            | "UnsafeMutablePointer"
            | "UnsafeRawPointer"
            | "UnsafeMutableRawPointer"
            | "UnsafeBufferPointer"
            | "UnsafeMutableBufferPointer"
            | "UnsafeRawBufferPointer"
            | "UnsafeMutableRawBufferPointer"
            | "Builtin.Int"
            | "Builtin.Word"
            | "Builtin.FPIEEE"
            | "Builtin.RawPointer"
            | "Builtin.IntLiteral" => Standard::Trivial,

            "String"
            | "Substring"
            | "Character"
            | "Array"
            | "ArraySlice"
            | "ContiguousArray"
            | "Set"
            | "Dictionary"
            | "Any"
            | "AnyObject"
            | "AnyHashable"
            | "AnySequence"
            | "AnyIterator"
            | "AnyCollection"
            | "AnyKeyPath"
            | "PartialKeyPath"
            | "KeyPath"
            | "WritableKeyPath"
            | "ReferenceWritableKeyPath"
            | "DefaultStringInterpolation"
            | "String.UTF8View"
            | "String.UTF16View"
            | "String.UnicodeScalarView"
            | "String.Iterator"
            | "Substring.UTF8View"
            | "Substring.UnicodeScalarView"
            | "String.UnicodeScalarView.Iterator"
            | "Set.Iterator"
            | "Dictionary.Iterator"
            | "Dictionary.Keys"
            | "Dictionary.Values"
            | "LazyMapSequence"
            | "LazyFilterSequence"
            | "_StringGuts"
            | "_StringObject"
            | "_ArrayBuffer"
            | "_ContiguousArrayBuffer"
            | "_SliceBuffer"
            | "Builtin.NativeObject"
            | "Builtin.BridgeObject" => Standard::Counted,

            "Optional"
            | "Range"
            | "ClosedRange"
            | "Result"
            | "PartialRangeFrom"
            | "PartialRangeUpTo"
            | "PartialRangeThrough"
            | "CollectionOfOne" => Standard::Wrapper,

            "IndexingIterator"
            | "Slice"
            | "ReversedCollection"
            | "ReversedCollection.Iterator"
            | "EnumeratedSequence"
            | "LazySequence"
            | "Zip2Sequence"
            | "Repeated" => Standard::Adapter,
            _ => return None,
        })
    }
}
