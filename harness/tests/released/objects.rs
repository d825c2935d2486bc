use perfsieve_harness::{Object, objects};

fn items() {
    let _: &'static Object = &objects::ADDRESS_FILTER;
    let _: &'static Object = &objects::GATE_REFUSED;
    let _: &'static Object = &objects::GATE_REMOTE;
    let _: &'static Object = &objects::GATE_WRITE;
    let _: &'static Object = &objects::OBSERVER;
    let _: &'static Object = &objects::PROBES;
    let _: &'static Object = &objects::REFUSED;
    let _: &'static Object = &objects::ROUTES;
    let _: &'static Object = &objects::SAMPLE_BENCH;
}
