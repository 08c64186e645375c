module grid
  implicit none
  private
  public :: refine, sweep, probe
  real(8), public :: field(20000) ! @field
  interface
    subroutine probe(number) bind(c)
      integer, value :: number
    end subroutine
  end interface
contains
  subroutine refine()
    call probe(1) ! @refine
    call secret() ! @calls_secret
    call inner() ! @calls_inner
  contains
    subroutine inner()
      call probe(3) ! @inner
    end subroutine
  end subroutine

  subroutine secret()
    call probe(2) ! @secret
  end subroutine

  subroutine sweep()
    !$omp parallel num_threads(1)
    call probe(4) ! @region
    !$omp end parallel
  end subroutine
end module

subroutine legacy()
  use grid
  real(8) :: work(3000); common /scratch/ work ! @scratch
  work(1) = 1
  call probe(5) ! @legacy
  !$omp parallel num_threads(1)
  call probe(6) ! @legacy_region
  !$omp end parallel
end subroutine

program solver
  use grid
  call refine()
  call sweep()
  call legacy()
  call probe(7) ! @program
  !$omp parallel num_threads(1)
  call probe(8) ! @program_region
  !$omp end parallel
end program
