// What every kernel starts with. It defines ARGUMENTS, its own push constants, before including this.
// Kernels talk through shared memory and never across a subgroup, so any subgroup size serves.

layout(push_constant) uniform Arguments {
    uvec2 places[12]; // of each binding's operand: its first word, and the words from row to row
    uint first_group;
    ARGUMENTS
};

const uint NONE = 0xffffffffu;

#define AT(binding, row, column) (places[binding].x + (row) * places[binding].y + (column))
#define HAS(binding) (places[binding].x != NONE)

// Workgroups are counted in one line, which the host may dispatch in parts.
uint group_index()
{
    return first_group + gl_WorkGroupID.x;
}

uint divide_up(uint count, uint step)
{
    return (count + step - 1) / step;
}
