project('eigenfaces', 'c', 'cython', meson_version: '>=1.1', default_options: ['buildtype=release'])

py = import('python').find_installation(pure: false)
openmp = dependency('openmp', required: get_option('openmp'))

directives = [
  '-Xboundscheck=' + (get_option('boundscheck') ? 'True' : 'False'),
  '-Xwraparound=False', '-Xcdivision=True', '-Xinitializedcheck=False', '-Xlanguage_level=3',
]

# One source, compiled once for each instruction set; _native.py picks at run time.
instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512vl', '-mavx512dq', '-mavx512bw', '-mfma'],
  }
endif

foreach name, flags : instruction_sets
  py.extension_module(
    '_kernels_' + name,
    'src/eigenfaces/_kernels.pyx',
    cython_args: directives + ['--module-name', 'eigenfaces._kernels_' + name],
    c_args: flags + ['-ffp-contract=fast', '-fno-math-errno', '-fno-trapping-math'],
    include_directories: 'src/eigenfaces',
    dependencies: openmp,
    subdir: 'eigenfaces',
    install: true,
  )
endforeach

install_subdir('src/eigenfaces', install_dir: py.get_install_dir(), install_tag: 'python-runtime',
  exclude_directories: ['__pycache__', 'cli/__pycache__', 'evaluation/__pycache__'],
  exclude_files: ['models/.detector.npz.lock', 'models/.recognition.npz.lock'])
