//! Wherever a call runs out of memory, it changes nothing.

use anyhow::Result;
use perfsieve_harness::{Cgroup, Errno, Event, ReadFormat, errno, pin_to_cpu};

use super::{ROOT, mark, marks, share};
use crate::support::with_each_fault;

/// A leader and a sibling that have counted one mark for `old`, which the caller is in.
fn counting_pair(old: &[&Cgroup]) -> Result<[Event; 2]> {
    let leader = marks(0)?.read_format(ReadFormat::GROUP).open()?;
    let sibling = marks(0)?.group(&leader).open()?;
    if !old.is_empty() {
        leader.attach_cgroups(&Vec::from_iter(old.iter().map(|it| it.id())))?;
    }
    leader.enable()?;
    mark(1);
    Ok([leader, sibling])
}

fn entered(name: &str) -> Result<Cgroup> {
    pin_to_cpu(0)?;
    let cgroup = Cgroup::create(name)?;
    cgroup.enter().map(|()| cgroup)
}

#[test]
fn a_list_is_attached_to_the_whole_group_or_not_at_all() -> Result<()> {
    let (old, other) = (entered("old")?, Cgroup::create("other")?);
    // The list, the two records that make a pair shared, and a total for each event and id.
    for (attached, allocations) in [(&[][..], 1 + 2 + 4), (&[&old], 1 + 4)] {
        let failures = with_each_fault(
            || counting_pair(attached),
            |[leader, _]| leader.attach_cgroups(&[other.id(), ROOT]),
            |[leader, sibling], outcome| {
                mark(2);
                for (id, count) in [(other.id(), 0), (ROOT, 2)] {
                    match outcome {
                        Some(()) => assert_eq!(leader.read_cgroup(id)?, [2, count, count]),
                        None => assert_eq!(errno(sibling.read_cgroup(id)), Some(Errno::NOENT)),
                    }
                }
                for cgroup in attached {
                    assert_eq!(leader.read_cgroup(cgroup.id())?, [2, 3, 3]);
                }
                Ok(())
            },
        )?;
        assert!(failures >= allocations, "only {failures} calls failed");
    }
    Ok(())
}

#[test]
fn a_sibling_joins_with_all_the_totals_or_leaves_the_group_as_it_was() -> Result<()> {
    let (old, other) = (entered("old")?, Cgroup::create("other")?);
    let sibling = marks(0)?;
    let failures = with_each_fault(
        || share(marks(0)?.read_format(ReadFormat::GROUP), &[&old, &other]),
        |leader| sibling.clone().group(leader).open(),
        |leader, sibling| {
            mark(2);
            let expected = if sibling.is_some() { &[2, 2, 2][..] } else { &[1, 2] };
            assert_eq!(leader.read_cgroup(old.id())?, expected);
            assert_eq!(leader.read_cgroup(other.id())?[1..], vec![0; expected.len() - 1]);
            Ok(())
        },
    )?;
    // The event itself, its record and its two totals.
    assert!(failures >= 4, "only {failures} calls failed");
    Ok(())
}

#[test]
fn a_failed_read_or_detach_loses_no_count() -> Result<()> {
    let old = entered("old")?;
    let ids = [old.id()];
    let failures = with_each_fault(
        || counting_pair(&[&old]),
        |[leader, _]| {
            let mut values = [0; 3];
            leader.read_cgroups(&ids, &mut values)?;
            leader.detach_cgroups(&ids).map(|()| values)
        },
        |[leader, _], values| {
            mark(2);
            match values {
                Some(values) => {
                    assert_eq!(values, [2, 1, 1]);
                    assert_eq!(errno(leader.read_cgroup(ids[0])), Some(Errno::NOENT));
                }
                None => assert_eq!(leader.read_cgroup(ids[0])?, [2, 3, 3]),
            }
            Ok(())
        },
    )?;
    // Each call copies the ids, and the read has a buffer.
    assert!(failures >= 3, "only {failures} calls failed");
    Ok(())
}
