//! IBM's figures. docs/profiles.md names the reports.

use plexq::Offload;

/// The z14's log as it is unmirrored, with Metro Mirror and with zHyperWrite.
pub const Z14_PROFILES: [&str; 3] = ["z14", "z14+metro-mirror", "z14+zhyperwrite"];

/// Message KB. Then, for each of [`Z14_PROFILES`]: a log write in µs, a commit in µs, and the log's MB/s.
pub const Z14_LOG: [(usize, [[u32; 3]; 3]); 12] = [
    (2, [[135, 379, 150], [382, 1028, 406], [31, 11, 28]]),
    (4, [[135, 379, 150], [382, 1052, 430], [34, 14, 31]]),
    (16, [[150, 390, 192], [430, 1147, 502], [57, 23, 48]]),
    (32, [[177, 425, 227], [430, 1147, 526], [88, 34, 74]]),
    (64, [[204, 467, 265], [454, 1171, 550], [147, 59, 125]]),
    (96, [[242, 509, 314], [502, 1243, 598], [195, 82, 164]]),
    (128, [[276, 550, 364], [526, 1267, 645], [229, 99, 190]]),
    (256, [[432, 730, 581], [693, 1458, 884], [340, 175, 275]]),
    (512, [[459, 722, 596], [932, 1817, 1219], [436, 246, 345]]),
    (1024, [[493, 760, 646], [1458, 2725, 1984], [512, 311, 399]]),
    (2048, [[558, 909, 756], [2343, 4183, 3179], [549, 362, 427]]),
    (4096, [[630, 977, 855], [3514, 5474, 4853], [580, 391, 445]]),
];

/// Message KB, and the log's MB/s.
pub const Z16_LOG: [(usize, u32); 12] = [
    (1, 21),
    (2, 22),
    (4, 23),
    (8, 27),
    (16, 39),
    (32, 62),
    (64, 99),
    (100, 130),
    (512, 293),
    (1024, 339),
    (2048, 373),
    (4096, 387),
];

/// Where the messages lie if not in the facility, their KB, and one putter's messages a second.
pub const Z14_PUTS: [(Option<Offload>, usize, u32); 8] = [
    (None, 2, 57_253),
    (None, 62, 5_995),
    (Some(Offload::Smds), 2, 4_908),
    (Some(Offload::Smds), 62, 2_003),
    (Some(Offload::Smds), 1024, 242),
    (Some(Offload::Db2), 2, 830),
    (Some(Offload::Db2), 62, 702),
    (Some(Offload::Db2), 1024, 127),
];
