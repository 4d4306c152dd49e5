//! The kinds of thing that the random seeds do to a release, and how often.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FaultKind {
    Approve,
    RollBack,
    NewImage,
    CrashingImage,
    Jump,
    PauseOrResume,
    CutOrUncut,
    Scale,
    RenameSubset,
    SetRetries,
    EditStep,
    Reset,
    EditRoutes,
    KillPod,
    CrashOrRecover,
    DeleteObject,
    DisableOrDeleteRollout,
    SyncWorkload,
    StopController,
    ZeroWeight,
    TurnRoutes,
    ExcludingLabel,
    SecondRollout,
    ScaleToZero,
    ScaleFromZero,
}

/// Each kind with its weight. Add new kinds at the end: the rare seeds rely on the order of the first ones.
pub(super) const FAULTS: [(FaultKind, u8); 25] = [
    (FaultKind::Approve, 14),
    (FaultKind::RollBack, 3),
    (FaultKind::NewImage, 3),
    (FaultKind::CrashingImage, 1),
    (FaultKind::Jump, 3),
    (FaultKind::PauseOrResume, 2),
    (FaultKind::CutOrUncut, 3),
    (FaultKind::Scale, 2),
    (FaultKind::RenameSubset, 2),
    (FaultKind::SetRetries, 1),
    (FaultKind::EditStep, 1),
    (FaultKind::Reset, 2),
    (FaultKind::EditRoutes, 1),
    (FaultKind::KillPod, 1),
    (FaultKind::CrashOrRecover, 1),
    (FaultKind::DeleteObject, 1),
    (FaultKind::DisableOrDeleteRollout, 1),
    (FaultKind::SyncWorkload, 1),
    (FaultKind::StopController, 1),
    (FaultKind::ZeroWeight, 3),
    (FaultKind::TurnRoutes, 2),
    (FaultKind::ExcludingLabel, 2),
    (FaultKind::SecondRollout, 3),
    (FaultKind::ScaleToZero, 2),
    (FaultKind::ScaleFromZero, 6),
];

impl FaultKind {
    pub(super) fn pick(faults: &[(FaultKind, u8)], random: &mut fastrand::Rng) -> FaultKind {
        let mut ticket = random.u8(..faults.iter().map(|(_, weight)| weight).sum::<u8>());
        for (kind, weight) in faults {
            if ticket < *weight {
                return *kind;
            }
            ticket -= weight;
        }
        unreachable!("the ticket is below the sum of the weights")
    }
}
