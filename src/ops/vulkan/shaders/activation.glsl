// enum activation, in ops/ops.h.
const uint ACT_RELU = 1, ACT_GELU = 2, ACT_GELU_TANH = 3, ACT_SILU = 4, ACT_SIGMOID = 5;

// Vulkan promises nothing of infinities, so exp() is kept from overflowing. NaN goes through.
float sigmoid(float x)
{
    return 1 / (1 + exp(x < -80 ? 80 : -x));
}

// By Abramowitz and Stegun's 7.1.26, which is within 1.5e-7.
float gelu(float x)
{
    float z = abs(x) * 0.70710678, t = 1 / (1 + 0.3275911 * z);
    float series = 0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));
    float tail = 0.5 * t * series * exp(-z * z);

    return x * (x < 0 ? tail : 1 - tail);
}

float activate(float x, uint f)
{
    switch (f) {
    case ACT_RELU:
        return x < 0 ? 0 : x;
    case ACT_GELU:
        return gelu(x);
    case ACT_GELU_TANH:
        return x * sigmoid(1.5957691216 * (x + 0.044715 * x * x * x));
    case ACT_SILU:
        return x * sigmoid(x);
    case ACT_SIGMOID:
        return sigmoid(x);
    }
    return x;
}
