//! The tests that run in the guest, a module a feature. Run them with `cargo xtask vm-test`.

mod perf_event_read_sample;
mod record_filter;
mod upstream_perf;
