//! The applications that need no configuration.

/// Each name, and the words that show it: its commands and modules, in lower case.
///
/// Two words must follow each other, as in `pw.x`. A word of everyday language, such as `star`, shows nothing.
/// Where a job shows several applications, the earlier counts.
pub const KNOWN: &[(&str, &[&str])] = &[
    // Molecular dynamics
    ("gromacs", &["gromacs", "gmx", "mdrun", "grompp"]),
    ("lammps", &["lammps", "lmp"]),
    ("namd", &["namd", "namd2", "namd3"]),
    ("amber", &["amber", "ambertools", "pmemd"]),
    ("openmm", &["openmm"]),
    ("charmm", &["charmm"]),
    // Electronic structure
    ("vasp", &["vasp", "vasp5", "vasp6"]),
    (
        "quantum-espresso",
        &[
            "quantumespresso",
            "quantum espresso",
            "pwscf",
            "pw x",
            "ph x",
            "cp x",
        ],
    ),
    ("cp2k", &["cp2k"]),
    ("cpmd", &["cpmd"]),
    (
        "gaussian",
        &["gaussian", "gaussian09", "gaussian16", "g09", "g16"],
    ),
    ("orca", &["orca"]),
    (
        "turbomole",
        &["turbomole", "ridft", "jobex", "dscf", "aoforce"],
    ),
    ("nwchem", &["nwchem"]),
    ("molpro", &["molpro"]),
    ("abinit", &["abinit"]),
    ("castep", &["castep"]),
    ("siesta", &["siesta"]),
    ("gpaw", &["gpaw"]),
    ("fhi-aims", &["fhiaims", "fhi aims", "aims x"]),
    // Engineering
    (
        "openfoam",
        &[
            "openfoam",
            "simplefoam",
            "pimplefoam",
            "pisofoam",
            "interfoam",
            "icofoam",
            "snappyhexmesh",
        ],
    ),
    ("fluent", &["fluent"]),
    ("starccm", &["starccm", "star ccm"]),
    ("abaqus", &["abaqus"]),
    ("ls-dyna", &["lsdyna", "ls dyna"]),
    ("comsol", &["comsol"]),
    ("ansys", &["ansys", "mapdl", "cfx5solve"]),
    ("nek5000", &["nek5000", "nekrs"]),
    // Weather, climate and physics
    ("wrf", &["wrf"]),
    ("cesm", &["cesm", "cesm2"]),
    ("chroma", &["chroma"]),
    ("geant4", &["geant4"]),
    ("alf", &["alf"]),
    // Life sciences
    (
        "alphafold",
        &["alphafold", "alphafold2", "alphafold3", "colabfold"],
    ),
    ("relion", &["relion"]),
    ("blast", &["blast", "blastn", "blastp", "blastx", "tblastn"]),
    ("gatk", &["gatk", "gatk4"]),
    ("bwa", &["bwa"]),
    // Machine learning
    ("pytorch", &["pytorch", "torchrun"]),
    ("tensorflow", &["tensorflow"]),
    // Languages
    ("matlab", &["matlab"]),
    ("julia", &["julia"]),
    ("r", &["rscript"]),
    ("python", &["python", "python2", "python3"]),
];

/// Scripts call these beside the code that does the work, so any other application comes first.
pub const LANGUAGES: [&str; 4] = ["matlab", "julia", "r", "python"];
