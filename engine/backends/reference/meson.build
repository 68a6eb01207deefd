engine_parts += {'reference-backend': files('executor.cpp')}
