//! How a test tells the runner what it needs.

/// Declares what the tests of this module and its submodules need, or what one test does. The
/// words are the variants of [`Need`](crate::Need).
///
/// ```ignore
/// needs!(Perf, Busybox);
/// needs!(no_update_is_lost: ParallelCpus);
/// ```
#[macro_export]
macro_rules! needs {
    ($($need:ident),+) => {
        $($crate::needs!(@declare module_path!(), $need);)+
    };
    ($test:ident: $($need:ident),+) => {
        #[allow(unused_imports, reason = "only checks that the test exists")]
        use self::$test as _;
        $($crate::needs!(@declare concat!(module_path!(), "::", stringify!($test)), $need);)+
    };
    (@declare $path:expr, $need:ident) => {
        const _: $crate::Need = {
            const JSON: &str = concat!("{\"path\":\"", $path, "\",\"need\":\"", stringify!($need), "\"}");
            // The name is `perfsieve_protocol::needs::SECTION`, which an attribute cannot refer to.
            // Nothing reads the section but the runner, so no content of it can be unsound.
            #[unsafe(link_section = "perfsieve_needs")]
            #[used]
            static DECLARATION: [u8; JSON.len()] = *JSON.as_bytes().first_chunk().unwrap();
            $crate::Need::$need
        };
    };
}
