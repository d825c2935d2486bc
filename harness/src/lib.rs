//! A small safe library for tests that run in the guest.
