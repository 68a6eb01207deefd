subdir('cpu')
subdir('cuda')
subdir('libtorch')
subdir('reference')
