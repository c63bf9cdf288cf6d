project('umpire', 'c', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'cpp_std=c++17', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')

add_project_arguments('-D_GNU_SOURCE', '-D_DARWIN_C_SOURCE',
  '-DUMPIRE_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wvla', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat-security',
  '-Wno-missing-field-initializers',
  '-ffp-contract=off', # the kernels say where they fuse, so results do not depend on inlining
  language: 'c')

# With a sanitizer's checks in them, the unrolled kernels take minutes each to compile.
if get_option('b_sanitize') != 'none'
  add_project_arguments('-DKEEP_LOOPS', language: 'c')
endif

system_deps = [dependency('threads'), cc.find_library('m')]

# These two have no pkg-config file, and Apple's compiler does not look in Homebrew's prefix.
brew_libraries = []
brew = find_program('brew', required: false)
if host_machine.system() == 'darwin' and brew.found()
  brew_prefix = run_command(brew, '--prefix', check: true).stdout().strip()
  brew_libraries += brew_prefix / 'lib'
  system_deps += declare_dependency(compile_args: ['-isystem', brew_prefix / 'include'])
endif
foreach name : ['csv', 'unistring']
  system_deps += cc.find_library(name, dirs: brew_libraries)
endforeach

system_deps += dependency('libcurl', version: '>= 7.85')
foreach name : ['jansson', 'libcrypto', 'libmicrohttpd', 'libpcre2-8', 'libutf8proc',
                'libxxhash', 'libzstd', 'zlib']
  system_deps += dependency(name)
endforeach

# Set up by tests/fuzz/run.
fuzzing = get_option('c_args').contains('-fsanitize=fuzzer-no-link')

subdir('src')
umpire = executable('umpire', 'src/cli/main.c', dependencies: umpire_dep, install: true)

subdir('tests')
subdir('packaging')
