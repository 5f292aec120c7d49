project('app', 'c')
executable('app', 'app.c', dependencies: dependency('cyclestat', version: '>= 0.1'))
