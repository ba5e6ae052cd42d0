//! The signatures of NVIDIA's host libraries. `tests/headers.py` compares them with the libraries' headers.

use super::runtime::{Row, Work};

/// Those in lower case follow the letter of their type.
pub(super) static CUBLAS: &[Row] = &[
    ("SetStream", Work::Setup, "Ss"),
    ("SetVector GetVector SetVectorAsync GetVectorAsync", Work::Copy, "..r.w.s"),
    ("SetMatrix GetMatrix SetMatrixAsync GetMatrixAsync", Work::Copy, "...r.w.s"),
    ("gemm gemm3m gemmBatched gemm3mBatched gbmv", Work::Library, "h.....fr.r.zc"),
    ("gemmStridedBatched gemm3mStridedBatched", Work::Library, "h.....fr..r..zc"),
    ("GemmEx gemmEx gemm3mEx GemmBatchedEx", Work::Library, "h.....fr..r..zc"),
    ("GemmStridedBatchedEx", Work::Library, "h.....fr...r...zc"),
    // Each group has its own beta.
    ("gemmGroupedBatched", Work::Library, "h......r.r..u"),
    ("GemmGroupedBatchedEx", Work::Library, "h......r..r...u"),
    ("gemv gemvBatched sbmv hbmv", Work::Library, "h...fr.r.zc"),
    ("gemvStridedBatched", Work::Library, "h...fr..r..zc"),
    ("symv hemv", Work::Library, "h..fr.r.zc"),
    ("symm hemm", Work::Library, "h....fr.r.zc"),
    ("geam", Work::Library, "h....fr.z+.w"),
    ("dgmm", Work::Library, "h...r.r.w"),
    ("ger geru gerc syr2 her2", Work::Library, "h..fr.r.u"),
    ("syr her", Work::Library, "h..fr.u"),
    ("syrk herk", Work::Library, "h....fr.zc"),
    ("syr2k her2k syrkx herkx", Work::Library, "h....fr.r.zc"),
    ("trmv trsv", Work::Library, "h....r.u"),
    ("trsm trsmBatched", Work::Library, "h......fr.u"),
    ("getrfBatched", Work::Library, "h.u.ww"),
    ("getriBatched", Work::Library, "h.r.rw.w"),
    ("axpy", Work::Library, "h.fr.u"),
    ("AxpyEx", Work::Library, "h.f.r..u"),
    ("scal sscal dscal", Work::Library, "h.fu"),
    ("ScalEx", Work::Library, "h.f.u"),
    ("copy", Work::Library, "h.r.w"),
    ("swap", Work::Library, "h.u.u"),
    ("dot dotu dotc", Work::Library, "h.r.r.w"),
    ("DotEx DotcEx", Work::Library, "h.r..r..w"),
    ("nrm2 cnrm2 znrm2 asum casum zasum", Work::Library, "h.r.w"),
    ("Isamax Idamax Icamax Izamax Isamin Idamin Icamin Izamin", Work::Library, "h.r.w"),
    ("Nrm2Ex AsumEx CopyEx IamaxEx IaminEx", Work::Library, "h.r..w"),
    ("LtMatmul", Work::Library, ".Cfr.r.z+.w....s"),
    ("LtMatrixTransform", Work::Library, "..fr.z+.w.s"),
    ("LtMatmulDescSetAttribute", Work::Setup, "Sav"),
];

pub(super) static CUSPARSE: &[Row] = &[
    ("SetStream", Work::Setup, "Ss"),
    ("DnVecSetValues DnMatSetValues", Work::Setup, "Sl"),
    ("CreateCsr CreateCsc CreateCoo CreateConstCsr", Work::Setup, "N...lll"),
    ("CreateDnVec CreateConstDnVec", Work::Setup, "N.l"),
    ("CreateDnMat CreateConstDnMat", Work::Setup, "N...l"),
    ("SpMV", Work::Library, "h.frrzc"),
    ("SpMM", Work::Library, "h..frrzc"),
    ("SpSV_solve", Work::Library, "h.frrw"),
    ("CreateIdentityPermutation", Work::Library, "h.w"),
];

pub(super) static CUSOLVER: &[Row] = &[("DnSetStream SpSetStream", Work::Setup, "Ss")];

pub(super) static CUFFT: &[Row] = &[
    ("SetStream", Work::Setup, "Ss"),
    ("ExecC2C ExecR2C ExecZ2Z ExecD2Z", Work::Library, "hrw"),
    ("XtExecDescriptorC2C XtExecDescriptorR2C XtExecDescriptorZ2Z XtExecDescriptorD2Z", Work::Library, "hrw"),
    // A transform from complex to real may overwrite its input, and only the plan says which kind `XtExec` is.
    ("ExecC2R ExecZ2D XtExecDescriptorC2R XtExecDescriptorZ2D XtExec XtExecDescriptor", Work::Library, "hxw"),
    ("XtMemcpy", Work::Copy, "hwr"),
];

pub(super) static CUDNN: &[Row] = &[
    ("SetStream", Work::Setup, "Ss"),
    ("SetTensor", Work::Fill, "h.w"),
    ("ScaleTensor", Work::Library, "h.u"),
    ("OpTensor", Work::Library, "h...r..rz.c"),
    ("ReduceTensor", Work::Library, "h.?.....rz.c"),
    ("ConvolutionForward ConvolutionBackwardData ConvolutionBackwardFilter", Work::Library, "h..r.r....z.c"),
    ("ConvolutionBiasActivationForward", Work::Library, "h..r.r....z.+.r..w"),
    ("ConvolutionBackwardBias AddTensor TransformTensor", Work::Library, "h..rz.c"),
    ("ActivationForward PoolingForward", Work::Library, "h...rz.c"),
    ("ActivationBackward PoolingBackward", Work::Library, "h...r.r.rz.c"),
    ("SoftmaxForward LRNCrossChannelForward", Work::Library, "h....rz.c"),
    ("SoftmaxBackward", Work::Library, "h....r.rz.c"),
    ("LRNCrossChannelBackward", Work::Library, "h....r.r.rz.c"),
    ("BatchNormalizationForwardInference", Work::Library, "h..z.r.c.rrrr"),
    ("DropoutForward", Work::Library, "h..r.ww"),
    // These run each algorithm on the buffers that they are given.
    ("FindConvolutionForwardAlgorithmEx FindConvolutionBackwardDataAlgorithmEx", Work::Library, "h.r.r..w"),
    ("FindConvolutionBackwardFilterAlgorithmEx", Work::Library, "h.r.r..w"),
];

pub(super) static CURAND: &[Row] = &[
    ("SetStream", Work::Setup, "Ss"),
    ("Generate GenerateUniform GenerateUniformDouble GenerateNormal GenerateNormalDouble", Work::Library, "hw"),
    ("GenerateLogNormal GenerateLogNormalDouble GenerateLongLong GeneratePoisson", Work::Library, "hw"),
    ("GeneratePoissonMethod GenerateBinomial GenerateBinomialMethod", Work::Library, "hw"),
];

pub(super) static NCCL: &[Row] = &[
    ("AllReduce ReduceScatter Broadcast Gather Scatter", Work::Library, "rw....s"),
    ("AllGather AlltoAll", Work::Library, "rw...s"),
    ("Reduce", Work::Library, "rw.....s"),
    ("Bcast", Work::Library, "u....s"),
    ("Send", Work::Library, "r....s"),
    ("Recv", Work::Library, "w....s"),
];
