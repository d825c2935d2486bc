use rstest::rstest;

use super::*;
use crate::{Fields, ReadFormat};

const SAMPLE: u32 = sys::PERF_RECORD_SAMPLE;

fn record(kind: u32, body: &[u64]) -> Vec<u64> {
    [&[header(kind, 8 + 8 * body.len() as u64)], body].concat()
}

fn header(kind: u32, size: u64) -> u64 {
    u64::from(kind) | size << 48
}

fn parse(words: &[u64], layout: Layout) -> Result<Vec<Record>> {
    parse_records(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(), &layout)
}

fn layout(fields: Fields) -> Layout {
    Layout { fields, ..Layout::default() }
}

#[test]
fn reads_every_field_in_the_kernels_order() -> Result<()> {
    let layout = Layout {
        read_format: ReadFormat::LOST,
        user_registers: 2,
        interrupt_registers: 1,
        ..layout(Fields::all() - Fields::WEIGHT_STRUCT)
    };
    let parts: [&[u64]; 10] = [
        &[1, 2, 3 | 4 << 32, 5, 6, 7, 8, 9, 10],
        &[11, 12],
        &[2, 13, 14],
        &[4 | 15 << 32],
        &[1, 16, 17, 18],
        &[2, 19, 20],
        &[16, 21, 0, 8],
        &[22, 23, 24],
        &[2, 25],
        &[26, 27, 28, 29],
    ];
    let expected = Sample {
        identifier: 1,
        ip: 2,
        pid: 3,
        tid: 4,
        time: 5,
        addr: 6,
        id: 7,
        stream_id: 8,
        cpu: 9,
        period: 10,
        read: vec![11, 12],
        callchain: vec![13, 14],
        raw: vec![15, 0, 0, 0],
        branches: vec![16, 17, 18],
        user_registers: vec![19, 20],
        user_stack: 21u64.to_le_bytes().into(),
        weight: 22,
        data_src: 23,
        transaction: 24,
        interrupt_registers: vec![25],
        phys_addr: 26,
        cgroup: 27,
        data_page_size: 28,
        code_page_size: 29,
    };
    assert_eq!(parse(&record(SAMPLE, &parts.concat()), layout)?, [Record::Sample(expected.into())]);
    Ok(())
}

#[test]
fn reads_a_groups_values() -> Result<()> {
    let read_format = ReadFormat::GROUP | ReadFormat::ID | ReadFormat::TOTAL_TIME_ENABLED;
    let values = [2, 100, 7, 1, 8, 2];
    let records = parse(&record(SAMPLE, &values), Layout { read_format, ..layout(Fields::READ) })?;
    assert_eq!(Samples::from_records(records)?[0].read, values);
    Ok(())
}

#[rstest]
#[case::plain(false, &[7, 3])]
#[case::with_sample_id(true, &[7, 3, 100, 200])]
fn reports_lost_records(#[case] sample_id_all: bool, #[case] body: &[u64]) -> Result<()> {
    let layout = Layout { sample_id_all, ..layout(Fields::TID | Fields::TIME | Fields::ADDR) };
    let records = parse(&record(sys::PERF_RECORD_LOST, body), layout)?;
    assert_eq!(records, [Record::Lost { id: 7, count: 3 }]);
    assert_eq!(Samples::from_records(records).unwrap_err().to_string(), "the ring lost 3 records");
    Ok(())
}

#[test]
fn steps_over_other_records() -> Result<()> {
    let words =
        [record(SAMPLE, &[1]), record(sys::PERF_RECORD_EXIT, &[9; 3]), record(SAMPLE, &[2])];
    let records = parse(&words.concat(), layout(Fields::ADDR))?;
    assert_eq!(Samples::from_records(records)?.addresses(), [1, 2]);
    Ok(())
}

#[rstest]
#[case::size_zero(vec![header(SAMPLE, 0)], "a size of 0")]
#[case::size_unaligned(vec![header(SAMPLE, 12), 0], "a size of 12")]
#[case::cut_short(vec![header(SAMPLE, 24), 0], "needs 16 more bytes, but 8 are left")]
#[case::chain_too_short(record(SAMPLE, &[1, 5, 6]), "8 of its 32 bytes belong to no field")]
#[case::chain_too_long(record(SAMPLE, &[2, 5]), "needs 16 more bytes, but 8 are left")]
#[case::chain_absurd(record(SAMPLE, &[u64::MAX]), "but 0 are left")]
#[case::lost_too_long(record(sys::PERF_RECORD_LOST, &[1, 2, 3]), "belong to no field")]
fn refuses_a_length_that_disagrees(#[case] words: Vec<u64>, #[case] reason: &str) {
    let error = format!("{:#}", parse(&words, layout(Fields::CALLCHAIN)).unwrap_err());
    assert!(error.starts_with("record 0 is corrupt") && error.contains(reason), "{error}");
}
