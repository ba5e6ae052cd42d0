//! The signatures of Thrust's algorithms and of CUB's device-wide calls. A name has one row for each of its overloads.

use super::runtime::{Row, Work};

/// Without the policy that may stand first. Of two overloads, the one with more arguments comes first.
pub(super) static THRUST: &[Row] = &[
    ("copy copy_n uninitialized_copy uninitialized_copy_n", Work::Copy, "r.w"),
    ("fill fill_n uninitialized_fill uninitialized_fill_n", Work::Fill, "w"),
    ("sequence generate generate_n tabulate", Work::Library, "w"),
    ("replace_if", Work::Library, "u.rnn"),
    ("remove_if partition stable_partition", Work::Library, "u.rn"),
    ("sort stable_sort reverse shuffle unique remove remove_if replace replace_if", Work::Library, "u"),
    ("partition stable_partition", Work::Library, "u"),
    ("sort_by_key stable_sort_by_key unique_by_key swap_ranges", Work::Library, "u.u"),
    ("reduce count count_if unique_count min_element max_element minmax_element transform_reduce", Work::Library, "r"),
    ("find find_if find_if_not all_of any_of none_of equal_range", Work::Library, "r"),
    ("is_sorted is_sorted_until is_partitioned partition_point", Work::Library, "r"),
    ("inner_product equal mismatch", Work::Library, "r.r"),
    ("transform_if", Work::Library, "r.rrwnn"),
    ("transform_if replace_copy_if", Work::Library, "r.rwnn"),
    ("transform copy_if remove_copy_if", Work::Library, "r.rwn"),
    ("transform transform_if copy_if remove_copy remove_copy_if replace_copy replace_copy_if", Work::Library, "r.w"),
    ("inclusive_scan exclusive_scan transform_inclusive_scan transform_exclusive_scan", Work::Library, "r.w"),
    ("adjacent_difference unique_copy reverse_copy shuffle_copy", Work::Library, "r.w"),
    ("inclusive_scan_by_key exclusive_scan_by_key gather scatter", Work::Library, "r.rw"),
    ("gather_if scatter_if", Work::Library, "r.rrw"),
    ("reduce_by_key unique_by_key_copy", Work::Library, "r.rww"),
    ("partition_copy stable_partition_copy", Work::Library, "r.rwwn"),
    ("partition_copy stable_partition_copy", Work::Library, "r.ww"),
    ("merge set_union set_intersection set_difference set_symmetric_difference", Work::Library, "r.r.w"),
    ("merge_by_key set_union_by_key set_difference_by_key set_symmetric_difference_by_key", Work::Library, "r.r.rrww"),
    ("set_intersection_by_key", Work::Library, "r.r.rww"),
    ("lower_bound upper_bound binary_search", Work::Library, "r.r.w"),
    ("lower_bound upper_bound binary_search", Work::Library, "r"),
    ("for_each for_each_n", Work::Library, "m"),
];

const RADIX_KEYS: &str = "SortKeys SortKeysDescending";
const RADIX_PAIRS: &str = "SortPairs SortPairsDescending";
const SEGMENTED_KEYS: &str = "SortKeys SortKeysDescending StableSortKeys StableSortKeysDescending";
const SEGMENTED_PAIRS: &str = "SortPairs SortPairsDescending StableSortPairs StableSortPairsDescending";

/// The static methods of each class.
pub(super) static CUB: &[(&str, &[Row])] = &[
    (
        "DeviceAdjacentDifference",
        &[
            ("SubtractLeftCopy SubtractRightCopy", Work::Library, "t.rwn.s"),
            ("SubtractLeft SubtractRight", Work::Library, "t.un.s"),
        ],
    ),
    ("DeviceCopy", &[("Batched", Work::Library, "t.mmrns")]),
    ("DeviceMemcpy", &[("Batched", Work::Library, "t.mmrns")]),
    (
        "DeviceFor",
        &[
            ("ForEach ForEachN", Work::Library, "t.m.ns"),
            ("ForEach ForEachN", Work::Library, "m.ns"),
            ("ForEachCopy ForEachCopyN", Work::Library, "t.r.ns"),
            ("ForEachCopy ForEachCopyN", Work::Library, "r.ns"),
            ("Bulk ForEachInExtents", Work::Library, "t.nns"),
            ("Bulk ForEachInExtents", Work::Library, "nns"),
        ],
    ),
    (
        "DeviceHistogram",
        &[
            ("HistogramEven MultiHistogramEven", Work::Library, "t.rw...nnns"),
            ("HistogramEven MultiHistogramEven", Work::Library, "t.rw...ns"),
            ("HistogramRange MultiHistogramRange", Work::Library, "t.rw.rnnns"),
            ("HistogramRange MultiHistogramRange", Work::Library, "t.rw.rns"),
        ],
    ),
    ("DeviceMerge", &[("MergeKeys", Work::Library, "t.rnrnw.s"), ("MergePairs", Work::Library, "t.rrnrrnww.s")]),
    (
        "DeviceMergeSort",
        &[
            ("SortKeys StableSortKeys", Work::Library, "t.un.s"),
            ("SortPairs StableSortPairs", Work::Library, "t.uun.s"),
            ("SortKeysCopy StableSortKeysCopy", Work::Library, "t.rwn.s"),
            ("SortPairsCopy", Work::Library, "t.rrwwn.s"),
        ],
    ),
    (
        "DevicePartition",
        &[
            ("Flagged", Work::Library, "t.rrwwns"),
            ("If", Work::Library, "t.rwwwwn..s"),
            ("If", Work::Library, "t.rwwn.s"),
        ],
    ),
    (
        "DeviceRadixSort",
        &[
            (RADIX_KEYS, Work::Library, "t.Dn..s"),
            (RADIX_KEYS, Work::Library, "t.rwn..s"),
            (RADIX_PAIRS, Work::Library, "t.DDn..s"),
            (RADIX_PAIRS, Work::Library, "t.rwrwn..s"),
        ],
    ),
    (
        "DeviceReduce",
        &[
            ("ArgMin ArgMax", Work::Library, "t.rwwns"),
            ("Sum Min Max ArgMin ArgMax", Work::Library, "t.rwns"),
            ("Reduce", Work::Library, "t.rwn..s"),
            ("TransformReduce", Work::Library, "t.rwn...s"),
            ("ReduceByKey", Work::Library, "t.rwrww.ns"),
        ],
    ),
    ("DeviceRunLengthEncode", &[("Encode NonTrivialRuns", Work::Library, "t.rwwwns")]),
    (
        "DeviceScan",
        &[
            ("ExclusiveSum InclusiveSum", Work::Library, "t.rwns"),
            ("ExclusiveSum InclusiveSum", Work::Library, "t.uns"),
            ("ExclusiveScan InclusiveScanInit", Work::Library, "t.rw..ns"),
            ("ExclusiveScan", Work::Library, "t.u..ns"),
            ("InclusiveScan", Work::Library, "t.rw.ns"),
            ("InclusiveScan", Work::Library, "t.u.ns"),
            ("ExclusiveSumByKey InclusiveSumByKey", Work::Library, "t.rrwn.s"),
            ("ExclusiveScanByKey", Work::Library, "t.rrw..n.s"),
            ("InclusiveScanByKey", Work::Library, "t.rrw.n.s"),
        ],
    ),
    (
        "DeviceSegmentedRadixSort",
        &[
            (RADIX_KEYS, Work::Library, "t.Dnnrr..s"),
            (RADIX_KEYS, Work::Library, "t.rwnnrr..s"),
            (RADIX_PAIRS, Work::Library, "t.DDnnrr..s"),
            (RADIX_PAIRS, Work::Library, "t.rwrwnnrr..s"),
        ],
    ),
    (
        "DeviceSegmentedReduce",
        &[("Sum Min Max ArgMin ArgMax", Work::Library, "t.rwnrrs"), ("Reduce", Work::Library, "t.rwnrr..s")],
    ),
    (
        "DeviceSegmentedSort",
        &[
            (SEGMENTED_KEYS, Work::Library, "t.Dnnrrs"),
            (SEGMENTED_KEYS, Work::Library, "t.rwnnrrs"),
            (SEGMENTED_PAIRS, Work::Library, "t.DDnnrrs"),
            (SEGMENTED_PAIRS, Work::Library, "t.rwrwnnrrs"),
        ],
    ),
    (
        "DeviceSelect",
        &[
            ("Flagged", Work::Library, "t.rrwwns"),
            ("Flagged", Work::Library, "t.urwns"),
            ("If", Work::Library, "t.rwwnns"),
            ("If", Work::Library, "t.uwnns"),
            ("FlaggedIf", Work::Library, "t.rrwwnns"),
            ("FlaggedIf", Work::Library, "t.urwnns"),
            ("Unique", Work::Library, "t.rwwns"),
            ("UniqueByKey", Work::Library, "t.rrwwwns"),
            ("UniqueByKey", Work::Library, "t.rrwwwnns"),
        ],
    ),
    ("DeviceSpmv", &[("CsrMV", Work::Library, "t.rrrrwnnns")]),
    (
        "DeviceTransform",
        &[
            ("Transform TransformStableArgumentAddresses", Work::Library, "t.rwnns"),
            ("Transform TransformStableArgumentAddresses", Work::Library, "rwnns"),
        ],
    ),
];
