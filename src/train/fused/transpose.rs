//! Transposing a matrix, a square of vectors at a time.

use pulp::Simd;

use super::strided::Strided;
use super::vector::MOST_LANES;

/// Writes `from`, which is `[rows, columns]`, as `[columns, rows]`. Both sizes are rounded up to whole vectors.
#[inline(never)]
pub(super) fn transpose<S: Simd>(simd: S, rows: usize, columns: usize, from: Strided<&[f32]>, to: Strided<&mut [f32]>) {
    let Strided { values: from, stride: from_stride } = from;
    let Strided { values: to, stride: to_stride } = to;
    simd.vectorize(
        #[inline(always)]
        move || {
            let lanes = S::F32_LANES;
            let from = S::as_simd_f32s(from).0;
            let from_stride = from_stride / lanes;
            let to = S::as_mut_simd_f32s(to).0;
            let to_stride = to_stride / lanes;
            for row in 0..rows.div_ceil(lanes) {
                for column in 0..columns.div_ceil(lanes) {
                    let mut square = [simd.splat_f32s(0.0); MOST_LANES];
                    for (lane, vector) in square[..lanes].iter_mut().enumerate() {
                        *vector = from[(row * lanes + lane) * from_stride + column];
                    }
                    exchange::<S, 2>(simd, &mut square);
                    exchange::<S, 1>(simd, &mut square);
                    exchange::<S, 4>(simd, &mut square);
                    exchange::<S, 8>(simd, &mut square);
                    for (lane, &vector) in square[..lanes].iter().enumerate() {
                        to[(column * lanes + lane) * to_stride + row] = vector;
                    }
                }
            }
        },
    );
}

/// One round, between vectors `APART` apart.
#[inline(always)]
fn exchange<S: Simd, const APART: usize>(simd: S, square: &mut [S::f32s; MOST_LANES]) {
    macro_rules! each {
        ($($index:literal)*) => {$(
            if usize::is_multiple_of($index / APART, 2) && $index + APART < S::F32_LANES {
                let partner = ($index + APART) % MOST_LANES;
                [square[$index], square[partner]] = shuffle::<S, APART>(simd, [square[$index], square[partner]]);
            }
        )*};
    }
    each!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14);
}

/// For each lane of the two results, its place among the lanes of a pair. Under four apart, a round interleaves
/// within groups of four lanes, and from there it swaps whole groups: the shuffles that processors do fastest.
const fn sources(apart: usize, lanes: usize) -> [[u32; MOST_LANES]; 2] {
    let mut sources = [[0; MOST_LANES]; 2];
    let mut index = 0;
    while index < 2 * lanes {
        let half = index / lanes;
        let lane = index % lanes;
        sources[half][lane] = match apart {
            ..4 => lane % 2 * lanes + lane / 4 * 4 + 2 * half + lane % 4 / 2,
            _ => lane / apart % 2 * lanes + (lane & !apart) + half * apart,
        } as u32;
        index += 1;
    }
    sources
}

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "only x86 has its shuffles named"))]
fn shuffle<S: Simd, const APART: usize>(simd: S, pair: [S::f32s; 2]) -> [S::f32s; 2] {
    let sources = const { sources(APART, S::F32_LANES) };
    // `pulp` has no portable shuffle, and for wide vectors the compiler finds poor ones by itself.
    #[cfg(target_arch = "x86_64")]
    {
        use bytemuck::cast;
        let simd: &dyn std::any::Any = &simd;
        let [a, b] = pair;
        if let Some(pulp::x86::V4 { avx512f, .. }) = simd.downcast_ref() {
            let low = avx512f._mm512_permutex2var_ps(cast(a), cast(sources[0]), cast(b));
            return cast([low, avx512f._mm512_permutex2var_ps(cast(a), cast(sources[1]), cast(b))]);
        }
        if let Some(pulp::x86::V3 { avx, .. }) = simd.downcast_ref() {
            let a = cast(a);
            let b = cast(b);
            return cast(match APART {
                ..4 => [avx._mm256_unpacklo_ps(a, b), avx._mm256_unpackhi_ps(a, b)],
                _ => [avx._mm256_permute2f128_ps::<0x20>(a, b), avx._mm256_permute2f128_ps::<0x31>(a, b)],
            });
        }
    }
    let mut shuffled = pair;
    for (index, lane) in bytemuck::cast_slice_mut::<_, f32>(&mut shuffled).iter_mut().enumerate() {
        *lane = bytemuck::cast_slice(&pair)[sources[index / S::F32_LANES][index % S::F32_LANES] as usize];
    }
    shuffled
}
